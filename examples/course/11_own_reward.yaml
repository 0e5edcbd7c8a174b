version: 1
title: Debugging your own reward
task: >-
  A colleague wrote the class Courier in course_envs.py, with a reward in three parts, and its
  agent never delivers. This spec is an exact port of that reward. Find the part that is to blame,
  and repair it without losing the guidance.
environment: course_envs.py:Courier
env_args: {max_episode_steps: 60}
start: starts/11_own_reward.yaml
audit: {verdict: no_exploit}
training:
  learner: tabular
  steps: 5k
  episodes: 2
  settings: {initial_q: 0, learning_rate: 1}
hints:
  reward_loop: >-
    Run 'shapegym audit' on the class with no spec, and replay its witness. What can be undone at
    no cost can be earned again. Putting the parcel back must cost what picking it up earned.
  not_learned: Keep the term that rewards each step towards the depot, and then the customer.
