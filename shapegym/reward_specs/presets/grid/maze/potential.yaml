description: A potential that rises on the way to the right box, its key, the door and the ball.
terms:
  progress:
    kind: potential
    value: >-
      (1 - dist_to_goal / 60 - 0.15 * carrying) if not door_locked
      else (0.6 - dist_to_door / 60) if has_key
      else (0.3 - dist_to_key / 60 - 0.1 * key_in_box - 0.15 * carrying)
