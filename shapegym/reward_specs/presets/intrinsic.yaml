description: Pays for observations that are unlike the episode's earlier ones, and new in training.
terms:
  novelty:
    kind: e3b_rnd
    weight: 0.005
