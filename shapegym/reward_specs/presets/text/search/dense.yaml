description: Pays as the question's records are found and read, and charges for the reverse.
signals:
  remaining: (2 * evidence_missing - on_trail) / 7
terms:
  progress:
    kind: dense
    value: prev(remaining) - remaining
    weight: 0.5
