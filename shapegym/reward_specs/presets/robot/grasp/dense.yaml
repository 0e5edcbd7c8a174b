description: Pays as the open hand nears the object, closes on it and brings it to the goal, and charges for the reverse.
signals:
  promise: >-
    (1.1 - 3 * dist_to_goal) if grasped
    else (0.35 - 0.35 * tanh(12 * dist_to_object)
    + (finger_gap if dist_to_object > 0.02 else 0.18 - finger_gap))
terms:
  progress:
    kind: dense
    value: promise - prev(promise)
    weight: 0.5
