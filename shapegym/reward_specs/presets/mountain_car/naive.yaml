description: Pays for speed. Swinging for ever pays more than reaching the flag.
terms:
  speed:
    kind: dense
    value: abs(car_velocity)
    weight: 100
