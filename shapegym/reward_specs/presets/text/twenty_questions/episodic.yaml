description: >-
  For learners that sum an episode. Half a success for narrowing the items down to one. A reward for
  every question would drown the rarer signal of a right guess.
terms:
  progress:
    kind: event
    value: belief_in_truth == 1 or task_reward > 0
    weight: 0.5
