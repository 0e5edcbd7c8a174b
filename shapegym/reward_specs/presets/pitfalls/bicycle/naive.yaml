description: Pays for getting closer but never charges for moving away. Circling pays more than arriving.
terms:
  progress:
    kind: dense
    value: max(prev(dist_to_goal) - dist_to_goal, 0)
