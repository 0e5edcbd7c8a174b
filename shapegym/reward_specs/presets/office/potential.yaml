description: A potential that rises as the rest of the errand shortens.
terms:
  progress:
    kind: potential
    value: 1 - moves_left / 60
