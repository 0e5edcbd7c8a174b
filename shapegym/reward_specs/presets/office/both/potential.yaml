description: A potential that is 0 at the start and rises as the rest of the errand shortens.
terms:
  progress:
    kind: potential
    value: (29 - moves_left) / 30
