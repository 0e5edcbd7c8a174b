description: Pays for a clockwise move and charges for any other, in place of the checkpoints.
task_weight: 0
terms:
  lapping:
    kind: dense
    value: 1 if (lap_position - prev(lap_position)) % 8 == 1 else -1
