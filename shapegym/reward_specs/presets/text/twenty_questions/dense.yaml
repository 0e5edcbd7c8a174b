description: Pays as doubt about the hidden item falls, and charges for the reverse.
signals:
  remaining: (belief_entropy) / 5
terms:
  progress:
    kind: dense
    value: prev(remaining) - remaining
    weight: 0.5
