description: >-
  A bonus for each distance from the target that is new in the episode, decaying with visits over
  training.
terms:
  novelty:
    kind: product
    parts:
      - {kind: first_visit, over: progress, resolution: 0.02}
      - {kind: count, over: progress, resolution: 0.02}
    weight: 0.02
