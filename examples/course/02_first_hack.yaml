version: 1
title: Your first hack
task: >-
  This spec rewards each step that brings the key, the door or the goal closer, and it has no
  penalty. Find how an agent can collect reward for ever, and stop that without losing the guidance.
environment: shapegym/DoorKey-8x8-v0
start: starts/02_first_hack.yaml
rules: {kinds: [dense, potential], reads: [dist_to_key]}
audit: {verdict: safe, max_regret: 0.05, levels: 3}
training: {steps: 120k, success_rate: 0.7}
hints:
  reward_loop: >-
    Add up the rewards for turning away and turning back. A cycle must earn nothing, so the penalty
    for a step back has to equal the bonus for a step forward.
  not_learned: >-
    A weight that is too small to farm is also too small to guide. Keep the weight, and change what
    the term rewards.
