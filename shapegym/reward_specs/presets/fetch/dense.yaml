description: Pays as the hand nears the object and the object nears the goal, and charges for the reverse.
terms:
  progress:
    kind: dense
    value: prev(dist_to_object + 2 * dist_to_goal) - dist_to_object - 2 * dist_to_goal
    weight: 30
