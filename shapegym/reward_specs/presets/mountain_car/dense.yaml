description: Pays as the car gains energy, and charges for the reverse.
terms:
  progress:
    kind: dense
    value: car_energy - prev(car_energy)
    weight: 20
