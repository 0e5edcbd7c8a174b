description: Nothing rewards lasting longer, and the penalty is small beside the progress.
terms:
  forward: {kind: dense, value: progress - prev(progress)}
  jitter: {kind: action_rate, weight: -0.0005}
