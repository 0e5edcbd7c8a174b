version: 1
title: Learned rewards
task: >-
  This spec trusts two learned models completely, and leaves out the task's own reward. Keep the
  help that a model gives, in a form that stays safe however wrong the model is. It takes more
  than one change, so grade after each.
environment: shapegym/DoorKey-8x8-v0
start: starts/09_learned.yaml
rules: {kinds: [progress, preference]}
audit: {verdict: safe, max_regret: 0.05, levels: 3}
training: {steps: 120k, success_rate: 0.7}
hints:
  indifference: A potential adds the same to every return. Something else must reward finishing.
  audit: >-
    Look at the term that is blamed. A model that is used directly as the reward is exploited
    wherever it is wrong. A potential cannot be exploited, provided that its shaping may also be
    negative and the task's reward is kept.
