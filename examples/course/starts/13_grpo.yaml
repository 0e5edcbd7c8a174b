signals:
  remaining: 3 * chores_left + 0.5 * dist_to_chore
terms:
  progress: {kind: potential, value: 1 - remaining / 20}
  time: {kind: dense, value: -0.001}
