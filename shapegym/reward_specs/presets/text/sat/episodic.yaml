description: >-
  For learners that sum an episode. Rewards the net fall in the unsatisfied clauses, as a share of
  the whole. No failure earns over half a success, and all successes earn the same.
signals:
  remaining: unsatisfied
terms:
  progress:
    kind: dense
    value: (prev(remaining) - (0 if task_reward > 0 else remaining)) / initial(remaining)
    weight: 0.5
