description: Pays as fewer clauses are unsatisfied, and charges for the reverse.
signals:
  remaining: (unsatisfied) / 30
terms:
  progress:
    kind: dense
    value: prev(remaining) - remaining
    weight: 0.5
