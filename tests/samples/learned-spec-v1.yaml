version: 1
gamma: 0.99
state: learned-state-v1.npz
terms:
  count:
    kind: count
  rnd:
    kind: rnd
    width: 4
    batch_size: 16
    over:
    - x
    - y
    - has_key
    features: 4
  e3b:
    kind: e3b
    width: 4
    batch_size: 16
    over:
    - x
    - y
    - has_key
    features: 4
  knn:
    kind: knn
    width: 4
    batch_size: 16
    over:
    - x
    - y
    - has_key
    features: 4
  re3:
    kind: re3
    width: 4
    batch_size: 16
    over:
    - x
    - y
    - has_key
    features: 4
    memory: 16
  icm:
    kind: icm
    width: 4
    batch_size: 16
    over:
    - x
    - y
    - has_key
    features: 4
  chance:
    kind: success_potential
    width: 4
    batch_size: 16
    over:
    - x
    - y
    - has_key
  implicit:
    kind: implicit
    width: 4
    batch_size: 1
    over:
    - x
    - y
    - has_key
  share:
    kind: decomposition
    factors:
    - has_key
    width: 0
  recent:
    kind: recent
    gate:
      kind: success_rate
      at_least: 0.5
      window: 2
    value: x
    window: 9
