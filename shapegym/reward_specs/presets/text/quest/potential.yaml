description: A potential that rises as chores get done and the next one gets closer.
terms:
  progress:
    kind: potential
    value: 1 - (3 * chores_left + 0.5 * dist_to_chore) / 20
