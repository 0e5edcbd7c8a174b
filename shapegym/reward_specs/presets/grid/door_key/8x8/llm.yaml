# Written by HuggingFaceTB/SmolLM2-1.7B-Instruct for shapegym/DoorKey-8x8-v0, as candidate 2.8.
# Goal: Fetch the key, unlock the door, reach the green square.
# Audit: safe.
# Held-out score on one seed: 1 after 150,000 steps, 0.543 over training. Sparse: 0.7 after 150,000
# steps, 0.204 over training.
# progress: keeps the optimal policy.
#   has_key: The agent holds the key to the locked door before the goal.
#   dist_to_key: Actions along the shortest path to that key; 0 while held.
#   dist_to_door: Actions along the shortest path to that door.
#   door_open: That door stands open.
#   door_locked: That door is still locked.
version: 1
gamma: 0.99
description: Fetch the key, unlock the door, reach the green square.
terms:
  progress:
    kind: stages
    stages:
    - until: has_key
      minimise: dist_to_key
    - until: door_locked
      minimise: dist_to_door
    - until: door_open
      minimise: dist_to_door
    - minimise: dist_to_door
