terms:
  forward: {kind: dense, value: progress - prev(progress)}
  posture: {kind: dense, value: upright, weight: 0.1}
  jitter: {kind: action_rate, weight: -0.5}
