description: Rewards getting closer to the target, and penalises moving away.
terms:
  approach:
    kind: dense
    value: progress - prev(progress)
