description: Pays for each place and phase that is new in the episode, less as it grows familiar in training.
terms:
  novelty:
    kind: product
    parts:
      - {kind: first_visit}
      - {kind: count}
    weight: 0.01
