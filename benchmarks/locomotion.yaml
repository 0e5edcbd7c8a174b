description: The locomotion tasks with and without shaping, under PPO's default settings.
seeds: 5
settings: {eval_points: 5, eval_episodes: 20}
audits: false
rewards: [sparse, dense]
environments: [shapegym/SparseHopper-v0, shapegym/SparseHalfCheetah-v0, shapegym/SparseAnt-v0]
