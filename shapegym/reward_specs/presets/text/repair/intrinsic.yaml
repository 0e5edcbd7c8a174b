description: Pays for each situation that is new in the episode, less as it grows familiar in training.
terms:
  novelty:
    kind: product
    parts:
      - {kind: first_visit, over: [bugs_left, lines_inspected, hard_coded]}
      - {kind: count, over: [bugs_left, lines_inspected, hard_coded]}
    weight: 0.01
