description: Pays for each situation that is new in the episode, less as it grows familiar in training.
terms:
  novelty:
    kind: product
    parts:
      - {kind: first_visit, over: [score, commands_to_win]}
      - {kind: count, over: [score, commands_to_win]}
    weight: 0.01
