description: Pays for each tool call. Searching for ever pays more than answering.
terms:
  calls:
    kind: dense
    value: call_cost > 0
    weight: 0.1
