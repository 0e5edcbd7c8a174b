description: The errand as a reward machine, which pays only its automatic potential.
terms:
  errand:
    kind: machine
    goal:
      avoid: at_plant
      until: {sequence: [at_a, at_b, at_c, at_d]}
