description: One task of each family, with and without shaping. Three seeds show trends, and name no winner.
seeds: 3
rewards: [sparse, potential, naive]
settings: {eval_points: 10}
environments:
  - {id: shapegym/DoorKey-8x8-v0, steps: 120k}
  - {id: shapegym/Quest-v0, steps: 50k}
  - {id: shapegym/Reach-v0, steps: 60k}
  - {id: shapegym/Foraging-v0, steps: 80k}
