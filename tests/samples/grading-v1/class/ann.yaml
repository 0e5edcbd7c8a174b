gamma: 0.5
