description: The standard presets on two tasks of four families, under two learners, with equal tuning.
seeds: [20, 21, 22, 23, 24]  # no setting or preset was tuned on these
rewards: [sparse, dense, potential, intrinsic, gated]
optional_rewards: [llm]
tuning: 5
settings: {eval_points: 10, eval_episodes: 50}
algorithms: {ppo: {}, off-policy: {algo: dqn, settings: {eval_points: 5}}}
# An off-policy step costs more, so those runs are shorter. Compare rewards here, and not learners.
environments:
  - id: shapegym/DoorKey-8x8-v0
    algorithms: {ppo: {steps: 150k}, off-policy: {steps: 80k}}
  - id: shapegym/MultiRoom-N4-S5-v0
    algorithms: {ppo: {steps: 200k}, off-policy: {steps: 80k}}
  - id: shapegym/Quest-v0
    algorithms: {ppo: {steps: 60k}, off-policy: {steps: 60k}}
  - id: shapegym/Repair-v0
    algorithms: {ppo: {steps: 80k}, off-policy: {steps: 50k}}
  - id: shapegym/Reach-v0
    algorithms:
      ppo: {steps: 80k}
      off-policy: &sac
        algo: sac
        steps: 40k
        # Hindsight replay cannot relabel a bonus or a gate, which depend on the episode so far.
        settings: {her: false, gradient_steps: 1, learning_rate: 0.003, n_steps: 3}
  - id: shapegym/OpenDrawer-v0
    algorithms: {ppo: {steps: 100k}, off-policy: *sac}
  - id: shapegym/Foraging-v0
    algorithms: {ppo: {steps: 100k}, off-policy: {steps: 60k}}
  - id: shapegym/Commons-v0
    algorithms: {ppo: {steps: 100k}, off-policy: {steps: 60k}}
