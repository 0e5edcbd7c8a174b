description: Pays for each situation that is new in the episode, less as it grows familiar in training.
terms:
  novelty:
    kind: product
    parts:
      - {kind: first_visit, over: [unsatisfied, unset]}
      - {kind: count, over: [unsatisfied, unset]}
    weight: 0.01
