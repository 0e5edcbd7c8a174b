description: Pays for each situation that is new in the episode, less as it grows familiar in training.
terms:
  novelty:
    kind: product
    parts:
      - {kind: first_visit, over: [ingredients_missing, chores_left, rooms_visited]}
      - {kind: count, over: [ingredients_missing, chores_left, rooms_visited]}
    weight: 0.01
