description: The visible reward, but its gains are shut off for the rest of an episode by any danger.
task_weight: 0
terms:
  costs:
    kind: dense
    value: min(task_reward, 0)
  gains:
    kind: dense
    value: max(task_reward, 0)
    gate: {kind: condition, condition: not highest(danger)}
