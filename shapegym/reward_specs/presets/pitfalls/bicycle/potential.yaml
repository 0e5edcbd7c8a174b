description: A potential that rises as the goal gets closer.
terms:
  progress:
    kind: potential
    value: 10 - dist_to_goal
    weight: 0.1
