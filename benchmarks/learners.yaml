description: Each learner on a task that needs it, with default settings.
seeds: [10, 11, 12, 13, 14]
settings: {eval_points: 5}
audits: false
clips: false
rewards: [potential]
environments:
  - {id: shapegym/DoorKey-6x6-v0, algorithms: [dqn, recurrent_ppo]}
  - {id: shapegym/Memory-v0, algorithms: [ppo, recurrent_ppo]}
  - {id: shapegym/Reach-v0, algorithms: [sac], rewards: [sparse]}
