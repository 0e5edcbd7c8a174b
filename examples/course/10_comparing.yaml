version: 1
title: Comparing honestly
task: >-
  This spec's author shows you a run in which it fetches the mail perfectly. The run is real, and
  so are the ones that were not shown. Make the spec work on 9 seeds of 10.
environment: shapegym/OfficeMail-v0
env_args: {max_steps: 200}
start: starts/10_comparing.yaml
audit: {verdict: safe, max_regret: 0.05}
training:
  learner: tabular
  steps: 11k
  seeds: 10
  must_pass: 9
  episodes: 2
  settings: {initial_q: 0, learning_rate: 1}
hints:
  training: >-
    The errand takes 29 moves. Work out the potential over the first of them: where it is flat, the
    learner depends on random exploration. Keep it at 0 or above, since this learner starts from 0.
