description: >-
  Rewards progress, and each step without a fall. Lasting to the time limit earns more than arriving.
terms:
  approach:
    kind: dense
    value: progress - prev(progress)
  alive:
    kind: dense
    value: not fallen
    weight: 0.05
