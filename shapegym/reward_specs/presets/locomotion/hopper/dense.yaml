description: >-
  Rewards getting closer to the target, and penalises moving away. Without the penalty for a fall,
  the hopper learns to dive forwards.
terms:
  approach:
    kind: dense
    value: progress - prev(progress)
  fall:
    kind: dense
    value: fallen
    weight: -0.5
