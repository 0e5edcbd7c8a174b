description: A potential that rises as the hand nears the object and the object nears the goal.
terms:
  progress:
    kind: potential
    value: -dist_to_object - 2 * dist_to_goal
    weight: 30
