description: A potential that rises as the hand gets behind the cube and the cube nears the goal.
terms:
  progress:
    kind: potential
    value: 1 - (dist_behind_object + 3 * dist_to_goal) / 1
