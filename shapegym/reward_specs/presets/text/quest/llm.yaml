# Written by HuggingFaceTB/SmolLM2-1.7B-Instruct for shapegym/Quest-v0, as candidate 1.2.
# Goal: Gather a recipe's ingredients from rooms and locked containers, and cook.
# Audit: no exploit found.
# Held-out score on one seed: 0.96 after 60,000 steps, 0.238 over training. Sparse: 0 after 60,000
# steps, 0 over training.
# progress: keeps the optimal policy.
#   ingredients_missing: Ingredients of the recipe not held.
version: 1
gamma: 0.99
description: Gather a recipe's ingredients from rooms and locked containers, and cook.
terms:
  progress:
    kind: stages
    stages:
    - minimise: ingredients_missing
