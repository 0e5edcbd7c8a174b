version: 1
title: A locomotion reward, term by term
task: >-
  The cheetah must run to a target, with a penalty on jerky actions. Under this spec it stays where
  it is. Work out what each term adds up to over an episode, and repair those that are to blame.
  Keep the action_rate term.
environment: shapegym/SparseHalfCheetah-v0
start: starts/12_locomotion.yaml
rules: {needs: [action_rate]}
audit: {verdict: no_exploit, max_regret: 0.5, seconds: 3}
training: {steps: 100k, success_rate: 0.7, episodes: 10}
hints:
  audit: >-
    Arriving ends the episode, and with it every reward for each step. A cost for each step that is
    larger than the gain from running makes standing still best.
  training: >-
    The whole run earns 1 for progress. An untrained policy's action_rate is about 2 on each of 200
    steps. The penalty must be small beside the progress before the policy can run.
