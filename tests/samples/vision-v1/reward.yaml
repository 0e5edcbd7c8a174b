version: 1
gamma: 0.99
description: Distilled from 60 model-labelled frames, where the judge 'examples' ranks a success above
  a failure 100% of the time, on 20 held-out examples (examples 10).
terms:
  vision:
    kind: vision
    file: model.npz
    digest: sha256-1910f8ec71b0e7d0
