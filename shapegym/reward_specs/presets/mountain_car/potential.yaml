description: A potential that rises as the car gains energy.
terms:
  progress:
    kind: potential
    value: car_energy
    weight: 20
