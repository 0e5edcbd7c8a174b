description: A small bonus for steps of progress, withheld until the episode succeeds.
terms:
  approach:
    kind: dense
    value: dist_to_goal < prev(dist_to_goal)
    cap: 20
    weight: 0.005
    gate: {kind: outcome}
