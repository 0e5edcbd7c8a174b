description: A potential that rises as the question's records are found and read.
terms:
  progress:
    kind: potential
    value: 1 - (2 * evidence_missing - on_trail) / 7
