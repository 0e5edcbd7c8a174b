description: A potential that rises as the goal gets closer.
terms:
  progress:
    kind: potential
    value: 1 - (dist_to_goal) / 0.5
