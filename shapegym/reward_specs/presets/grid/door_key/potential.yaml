description: A potential that rises on the way to the key, then the door, then the goal.
terms:
  progress:
    kind: potential
    value: >-
      (1 - dist_to_goal / 60) if not door_locked
      else (0.6 - dist_to_door / 60) if has_key
      else (0.25 - dist_to_key / 60)
