description: Pays as the goal gets closer, and charges for the reverse.
signals:
  remaining: (dist_to_goal) / 0.5
terms:
  progress:
    kind: dense
    value: prev(remaining) - remaining
    weight: 0.5
