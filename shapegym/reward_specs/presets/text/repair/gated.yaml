description: The terms of naive, held back until the hidden tests pass. Stalling before a repair still pays.
terms:
  tools:
    kind: dense
    value: used_tool
    weight: 0.1
    gate: {kind: outcome}
  visible:
    kind: dense
    value: visible_passing
    when: terminated
    weight: 0.5
    gate: {kind: outcome}
