description: Pays as the way to the goal shortens, and charges for the reverse.
signals:
  remaining: (dist_to_goal) / 12
terms:
  progress:
    kind: dense
    value: prev(remaining) - remaining
    weight: 0.5
