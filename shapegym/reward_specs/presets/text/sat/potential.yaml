description: A potential that rises as fewer clauses are unsatisfied.
terms:
  progress:
    kind: potential
    value: 1 - (unsatisfied) / 30
