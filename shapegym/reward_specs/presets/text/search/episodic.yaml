description: >-
  For learners that sum an episode. Rewards the net fall in the records to find and read, as a share
  of the whole. No failure earns over half a success, and all successes earn the same.
signals:
  remaining: 2 * evidence_missing - on_trail
terms:
  progress:
    kind: dense
    value: (prev(remaining) - (0 if task_reward > 0 else remaining)) / initial(remaining)
    weight: 0.5
