description: A small bonus for steps of progress, held back until the episode succeeds.
terms:
  progress:
    kind: dense
    value: dist_to_goal < prev(dist_to_goal)
    cap: 20
    weight: 0.005
    gate: {kind: outcome}
