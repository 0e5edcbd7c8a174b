# Worked examples for the designer. One that shares a folder of presets with the target is left out.
- env: shapegym/PickAndPlace-v0
  stages:
    - {step: grasp the cube, aim: lower dist_to_object, until: grasped}
    - {step: lift it to the point, aim: lower dist_to_goal, until: done}
  full:
    description: Approach the cube, grasp it, and carry it to the goal.
    terms:
      progress: {kind: potential, value: (1 - dist_to_goal) if grasped else (0.4 - dist_to_object)}
- env: shapegym/DoorKey-8x8-v0
  stages:
    - {step: fetch the key, aim: lower dist_to_key, until: has_key}
    - {step: unlock the door, aim: lower dist_to_door, until: door_open}
    - {step: reach the green square, aim: lower dist_to_goal, until: done}
  full:
    description: Walk to the goal, with a one-off bonus for the key.
    terms:
      progress: {kind: potential, value: 1 - dist_to_goal / 40}
      key: {kind: event, value: has_key, weight: 0.1}
- env: shapegym/Search-v0
  stages:
    - {step: find the evidence and answer, aim: lower evidence_missing, until: done}
  full:
    description: Cover each hop of the question.
    terms:
      progress: {kind: potential, value: 1 - evidence_missing / 3}
- env: shapegym/Foraging-v0
  stages:
    - {step: collect all the food, aim: lower team_dist_to_food, until: done}
  full:
    description: Walk to the food together.
    terms:
      progress: {kind: potential, value: 1 - food_left / 3 - team_dist_to_food / 60}
