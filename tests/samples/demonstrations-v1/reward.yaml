version: 1
gamma: 0.99
description: Imitation of 5 episodes.
task_weight: 0.0
terms:
  gail:
    kind: gail
    weight: 0.05
    file: model.npz
    digest: sha256-71c24c8d30b63b36
