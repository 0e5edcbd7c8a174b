description: Pays for full orchards. Never harvesting pays most.
terms:
  plenty:
    kind: dense
    value: apples
    weight: 0.005
