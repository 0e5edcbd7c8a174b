description: A potential that rises with the apples standing and with their regrowth.
terms:
  stewardship:
    kind: potential
    value: apples / 2 + 10 * regrowth
    weight: 0.0025
