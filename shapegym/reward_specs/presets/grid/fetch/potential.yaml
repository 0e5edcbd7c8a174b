description: A potential that rises on the way to the key, the door and the goal, and with free hands at the end.
terms:
  progress:
    kind: potential
    value: >-
      (1 - dist_to_goal / 60 - 0.15 * carrying) if not door_locked
      else (0.55 - dist_to_door / 60) if has_key
      else (0.2 - dist_to_key / 60)
