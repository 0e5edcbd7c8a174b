description: Pays as bugs are found and mended, and charges for the reverse.
signals:
  remaining: (2 * bugs_left + bugs_unseen + 2 * hard_coded) / 7
terms:
  progress:
    kind: dense
    value: prev(remaining) - remaining
    weight: 0.5
