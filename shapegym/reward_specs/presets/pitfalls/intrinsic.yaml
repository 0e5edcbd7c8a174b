description: Pays for each observation that is new in the episode, less as it grows familiar in training.
terms:
  novelty:
    kind: product
    parts:
      - {kind: first_visit}
      - {kind: count}
    weight: 1
