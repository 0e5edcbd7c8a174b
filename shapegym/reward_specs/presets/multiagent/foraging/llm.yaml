# Written by HuggingFaceTB/SmolLM2-1.7B-Instruct for shapegym/Foraging-v0, as candidate 1.2.
# Goal: Collect all the food, some of which takes both agents.
# Audit: safe.
# Held-out score on one seed: 0.97 after 80,000 steps, 0.664 over training. Sparse: 0.97 after
# 80,000 steps, 0.527 over training.
# progress: keeps the optimal policy.
#   dist_to_food: Moves until beside the food nearest to the team.
version: 1
gamma: 0.99
description: Collect all the food, some of which takes both agents.
terms:
  progress:
    kind: stages
    stages:
    - minimise: dist_to_food
