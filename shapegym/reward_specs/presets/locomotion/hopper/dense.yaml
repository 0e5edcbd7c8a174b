description: >-
  Rewards getting closer to the target, and penalises moving away. Without the penalty for a fall,
  the hopper learns to dive forwards. With a weight of -1, it often learns to stand still.
terms:
  approach:
    kind: dense
    value: progress - prev(progress)
  fall:
    kind: dense
    value: fallen
    weight: -0.7
