description: >-
  For learners that sum an episode. Rewards the net fall in the chores left and the way to the next,
  as a share of the whole. No failure earns over half a success, and all successes earn the same.
signals:
  remaining: 3 * chores_left + 0.5 * dist_to_chore
terms:
  progress:
    kind: dense
    value: (prev(remaining) - (0 if task_reward > 0 else remaining)) / initial(remaining)
    weight: 0.5
