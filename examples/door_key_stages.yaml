description: Key, then door, then goal, as one potential.
gamma: 0.99
terms:
  progress:
    kind: stages
    stages:
      - until: has_key
        minimise: dist_to_key
      - until: door_open
        minimise: dist_to_door
      - minimise: dist_to_goal
