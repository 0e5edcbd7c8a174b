description: Rewards getting closer to the target, and penalises moving away and falling.
terms:
  approach:
    kind: dense
    value: progress - prev(progress)
  fall:
    kind: dense
    value: fallen
    weight: -0.5
