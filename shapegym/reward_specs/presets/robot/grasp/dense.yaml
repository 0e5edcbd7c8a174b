description: Charges each step for what is left, to near the object with an open hand, close on it and bring it to the goal.
terms:
  remaining:
    kind: dense
    value: >-
      (3 * dist_to_goal) if grasped
      else (0.75 + 0.35 * tanh(12 * dist_to_object) + dist_to_object)
    weight: -0.05
  fingers:
    # Aims inside the action's bounds. At a bound, a policy stops trying the other way.
    kind: dense
    value: abs(action[3] - (-0.7 if dist_to_object < 0.02 or grasped else 0.7))
    weight: -0.01
