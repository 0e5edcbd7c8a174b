description: Pays for each degree of doubt that is new in the episode, less as it grows familiar in training.
terms:
  novelty:
    kind: product
    parts:
      - {kind: first_visit, over: belief_entropy}
      - {kind: count, over: belief_entropy}
    weight: 0.01
