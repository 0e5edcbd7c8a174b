version: 1
title: Rewards under GRPO
task: >-
  This spec was written for PPO. Under GRPO the agent never cooks. Rewrite it for a learner that adds up
  each episode, and compares the sums within a group.
environment: shapegym/Quest-v0
start: starts/13_grpo.yaml
audit: {verdict: no_exploit, levels: 2}
training: {learner: grpo, steps: 80k, success_rate: 0.5}
hints:
  training: >-
    Two failures must differ in their sums by how far they got. Reward the net fall in what remains,
    and keep every failure below a success.
