description: The sum is the share of the work that was done, and it does not depend on the time taken.
signals:
  remaining: 3 * chores_left + 0.5 * dist_to_chore
terms:
  progress:
    kind: dense
    value: (prev(remaining) - (0 if task_reward > 0 else remaining)) / initial(remaining)
    weight: 0.5
