version: 1
description: Every key of a suite.
seeds: [3, 4]
algorithms: [ppo, a2c]
steps: 2k
threshold: 0.9
settings: {eval_points: 2}
imports: []
audits: false
clips: false
rewards:
  sparse: sparse
  effort: {terms: {effort: {kind: dense, value: action == 1, weight: -0.01}}}
optional_rewards: [potential]
environments:
  - shapegym/Empty-5x5-v0
  - id: CartPole-v1
    name: pole
    steps: 1.5k
    rewards: [sparse]
    settings: {num_envs: 2}
    env_args: {max_episode_steps: 50}
    success: truncated
