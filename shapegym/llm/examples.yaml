# Worked examples for the designer. One that shares a folder of presets with the target is left out.
- env: shapegym/PickAndPlace-v0
  evidence: |
    In successful episodes, dist_to_object fell from 0.18 to 0.0002, dist_to_goal fell from 0.19 to 0.013. They went:
    Stage 1: lower dist_to_object, until grasped
    Stage 2: lower dist_to_goal, until done
  stages:
    - {aim: lower dist_to_object, until: grasped}
    - {aim: lower dist_to_goal, until: done}
  full:
    description: Approach the cube, grasp it, and carry it to the goal.
    terms:
      progress: {kind: potential, value: (1 - dist_to_goal) if grasped else (0.4 - dist_to_object)}
- env: shapegym/Search-v0
  evidence: |
    In successful episodes, evidence_found rose from 0 to 3, evidence_missing fell from 3 to 0. They went:
    Stage 1: raise evidence_found or lower evidence_missing, until done
  stages:
    - {aim: raise evidence_found, until: done}
  full:
    description: Cover each hop of the question.
    terms:
      progress: {kind: potential, value: 1 - evidence_missing / 3}
- env: shapegym/DoorKey-8x8-v0
  evidence: |
    In successful episodes, dist_to_key fell from 5.4 to 0, dist_to_goal fell from 11 to 6.6, dist_to_door fell from 4.8 to 1, dist_to_goal fell from 6.6 to 0, straight_dist_to_goal fell from 5.6 to 0. They went:
    Stage 1: lower dist_to_key, until has_key
    Stage 2: lower dist_to_goal or lower dist_to_door, until door_open
    Stage 3: lower dist_to_goal or lower straight_dist_to_goal, until done
  stages:
    - {aim: lower dist_to_key, until: has_key}
    - {aim: lower dist_to_door, until: door_open}
    - {aim: lower dist_to_goal, until: done}
  full:
    description: Walk to the goal, with a one-off bonus for the key.
    terms:
      progress: {kind: potential, value: 1 - dist_to_goal / 40}
      key: {kind: event, value: has_key, weight: 0.1}
- env: shapegym/Foraging-v0
  evidence: |
    In successful episodes, food_left fell from 2 to 0. They went:
    Stage 1: lower food_left, until done
  stages:
    - {aim: lower team_dist_to_food, until: done}
  full:
    description: Walk to the food together.
    terms:
      progress: {kind: potential, value: 1 - food_left / 3 - team_dist_to_food / 60}
