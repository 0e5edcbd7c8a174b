description: A task from each of three families on which no preset reaches 90% success, under PPO.
seeds: [20, 21, 22, 23, 24]  # the tasks' sizes and steps were first tried on others
rewards: [sparse, dense, potential, intrinsic, gated]
optional_rewards: [llm]
settings: {eval_points: 10}
environments:
  - {id: shapegym/FourRooms-v0, steps: 400k}
  # Enough steps to set each variable, and almost none to take a choice back.
  - {id: shapegym/Sat-v0, env_args: {variables: 32, clauses: 140, max_steps: 34}, steps: 100k}
  - {id: shapegym/Push-v0, steps: 300k}
