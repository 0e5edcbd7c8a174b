description: Pays for getting closer but never charges for moving away, so going to and fro pays most.
terms:
  progress:
    kind: dense
    value: max(prev(dist_to_goal + dist_to_object) - dist_to_goal - dist_to_object, 0)
    weight: 200
