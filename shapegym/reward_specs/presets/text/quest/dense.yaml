description: Pays as chores get done and the next one gets closer, and charges for the reverse.
signals:
  remaining: (3 * chores_left + 0.5 * dist_to_chore) / 20
terms:
  progress:
    kind: dense
    value: prev(remaining) - remaining
    weight: 0.5
