# Written by HuggingFaceTB/SmolLM2-1.7B-Instruct for shapegym/PointMaze-v0, as candidate 1.1.
# Goal: Roll a ball through a maze to a point.
# Audit: no exploit found.
# Held-out score on one seed: 0.96 after 250,000 steps, 0.604 over training. Sparse: 0.39 after
# 250,000 steps, 0.287 over training.
# progress: keeps the optimal policy.
#   straight_dist_to_goal: Metres to the goal through walls.
version: 1
gamma: 0.99
description: Roll a ball through a maze to a point.
terms:
  progress:
    kind: stages
    stages:
    - minimise: straight_dist_to_goal
