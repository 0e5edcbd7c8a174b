description: Pays as the hand gets behind the cube and the cube nears the goal, and charges for the reverse.
signals:
  remaining: (dist_behind_object + 3 * dist_to_goal) / 1
terms:
  progress:
    kind: dense
    value: prev(remaining) - remaining
    weight: 0.5
