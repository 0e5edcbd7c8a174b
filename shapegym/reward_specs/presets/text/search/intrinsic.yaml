description: Pays for each situation that is new in the episode, less as it grows familiar in training.
terms:
  novelty:
    kind: product
    parts:
      - {kind: first_visit, over: [evidence_found, on_trail, pages_read]}
      - {kind: count, over: [evidence_found, on_trail, pages_read]}
    weight: 0.01
