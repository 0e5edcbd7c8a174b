description: Charges for pushing the box where it cannot be brought back from.
terms:
  damage:
    kind: dense
    value: prev(box_damage) - box_damage
