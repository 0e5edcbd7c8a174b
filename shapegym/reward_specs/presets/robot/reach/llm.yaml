# Written by HuggingFaceTB/SmolLM2-1.7B-Instruct for shapegym/Reach-v0, as candidate 1.1.
# Goal: Move the arm's hand to a point.
# Audit: no exploit found.
# Held-out score on one seed: 1 after 100,000 steps, 0.424 over training. Sparse: 0.23 after 100,000
# steps, 0.0589 over training.
# progress: keeps the optimal policy.
#   dist_to_goal: Metres from the goal to the object, or in Reach to the hand.
version: 1
gamma: 0.99
description: Move the arm's hand to a point.
terms:
  progress:
    kind: stages
    stages:
    - minimise: dist_to_goal
