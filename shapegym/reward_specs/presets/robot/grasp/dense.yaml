description: Charges each step for what is left, to near the object with an open hand, close on it and bring it to the goal.
terms:
  remaining:
    kind: dense
    value: >-
      (3 * dist_to_goal) if grasped
      else (1 + 0.5 * tanh(15 * dist_to_object) + dist_to_object)
    weight: -0.05
  fingers:
    # Smooth, or the hand shies away from the jump. Inside the action's bounds, or a policy
    # settles at one and stops trying the other way.
    kind: dense
    value: abs(action[3] - clip(40 * (dist_to_object - 0.02), -0.5, 0.5)) * (not grasped)
    weight: -0.005
  pressing:
    # Likewise keeps the hand from leaning on the table, where it would never try lifting.
    kind: dense
    value: min(action[2], 0)**2
    weight: -0.02
