description: The standard presets on two tasks of four families, each with the same tuning.
seeds: [20, 21, 22, 23, 24]  # no setting or preset was tuned on these
rewards: [sparse, dense, potential, intrinsic, gated]
optional_rewards: [llm]
tuning: 5
settings: {eval_points: 10, eval_episodes: 50}
environments:
  - {id: shapegym/DoorKey-8x8-v0, steps: 150k}
  - {id: shapegym/MultiRoom-N4-S5-v0, steps: 200k}
  - {id: shapegym/Quest-v0, steps: 60k}
  - {id: shapegym/Repair-v0, steps: 80k}
  - {id: shapegym/Reach-v0, steps: 80k}
  - {id: shapegym/OpenDrawer-v0, steps: 100k}
  - {id: shapegym/Foraging-v0, steps: 100k}
  - {id: shapegym/Commons-v0, steps: 100k}
