gamma: 0.9
terms:
  progress:
    kind: potential
    value: max(0, 19 - moves_left) / 30
