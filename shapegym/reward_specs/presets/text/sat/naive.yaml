description: Pays for the share of clauses that hold. Staying one short pays more than finishing.
terms:
  satisfied:
    kind: dense
    value: 1 - share_unsatisfied
    weight: 0.1
