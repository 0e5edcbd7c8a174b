description: A potential that rises on the way to the key, then the door, then the goal.
terms:
  progress:
    kind: potential
    value: >-
      (((36 - dist_to_door) if has_key else (15 - dist_to_key)) if door_locked
      else (60 - dist_to_goal)) / 60
