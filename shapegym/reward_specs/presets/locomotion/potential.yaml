description: A potential that rises as the target gets closer.
terms:
  approach:
    kind: potential
    value: progress
