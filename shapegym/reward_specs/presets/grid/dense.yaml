description: Pays for each action that shortens the path to the goal, and charges for each that lengthens it.
terms:
  progress:
    kind: dense
    value: prev(dist_to_goal) - dist_to_goal
    weight: 0.02
