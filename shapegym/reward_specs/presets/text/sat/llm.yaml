# Written by HuggingFaceTB/SmolLM2-1.7B-Instruct for shapegym/Sat-v0, as candidate 1.7.
# Goal: Assign the variables of a formula so that every clause holds.
# Audit: no exploit found.
# Held-out score on one seed: 0.96 after 60,000 steps, 0.776 over training. Sparse: 0 after 60,000
# steps, 0.00556 over training.
# progress: keeps the optimal policy.
#   share_unsatisfied: The same as a share of all clauses.
#   dist_to_planted: Variables unlike the planted solution.
#   invalid: The last command was not available, and only cost a turn.
version: 1
gamma: 0.99
description: Assign the variables of a formula so that every clause holds.
terms:
  progress:
    kind: stages
    stages:
    - until: invalid
      minimise: share_unsatisfied
    - until: invalid
      minimise: dist_to_planted
