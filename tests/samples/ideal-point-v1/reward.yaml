version: 1
gamma: 0.99
description: The reward of a, one of 2 users, by PAL.
task_weight: 0.0
terms:
  ideal_point:
    kind: preference
    file: model.npz
    digest: sha256-0c5d1f7320edb348
