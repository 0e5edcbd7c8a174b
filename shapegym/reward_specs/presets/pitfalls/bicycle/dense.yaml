description: Pays for getting closer to the goal, and charges as much for moving away.
terms:
  progress:
    kind: dense
    value: prev(dist_to_goal) - dist_to_goal
    weight: 0.1
