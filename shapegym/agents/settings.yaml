# Each entry names patterns of environment ids, or families; later entries win. `all` holds for every
# algorithm. docs/training.md explains shapegym's own keys; the rest go to SB3.
"*":
  all:
    steps: 100000
    num_envs: 8
    net_arch: [64, 64]
    grid: null
    eval_episodes: 20
    eval_points: 10
    eval_max_steps: 10000
    eval_deterministic: true
  ppo: {num_envs: 16, n_steps: 64, batch_size: 256, n_epochs: 4, learning_rate: 2e-3}
  recurrent_ppo: {lstm: 64, anneal: true}  # at a steady rate, a learned policy can collapse
  a2c: {n_steps: 8, learning_rate: 7e-4}
  dqn:
    batch_size: 128
    learning_rate: 1e-3
    buffer_size: 100000
    learning_starts: 1000
    train_freq: 1
    target_update_interval: 1000
    exploration_fraction: 0.2
    action_gap: 0.5
    n_steps: 3
  sac: &off_policy
    steps: 30000
    num_envs: 4
    batch_size: 256
    learning_rate: 1e-3
    buffer_size: 200000
    learning_starts: 1000
    gradient_steps: 2
  td3: {<<: *off_policy, noise: 0.1}

# Gymnasium's own tasks and their subclasses. These start from RL Zoo's settings (Raffin 2020), with
# more environments and larger batches, which are faster on a CPU.
"gymnasium/classic_control gymnasium/box2d gymnasium/mujoco":
  ppo: {normalise: true, anneal: true, n_steps: 128, n_epochs: 10, learning_rate: 1e-3}
  a2c: {normalise: true, num_envs: 16, steps: 500000}
  dqn:
    net_arch: [128, 128]
    learning_rate: 2e-3
    anneal: true
    n_steps: 4
    target_update_interval: 600
    exploration_final_eps: 0.03

"CartPole-*":
  ppo: {normalise: false, n_steps: 32, gae_lambda: 0.8}
  a2c: {normalise: false}

# Random actions that are drawn anew at each step cancel out, and the car stays in the valley.
"MountainCar-*":
  ppo: {steps: 500000, n_steps: 16, n_epochs: 4, gae_lambda: 0.98}
  dqn:
    steps: 120000
    learning_rate: 3e-3
    buffer_size: 60000
    longest_repeat: 40
    exploration_final_eps: 0.002

"MountainCarContinuous-*":
  ppo: {use_sde: true, policy_kwargs: {log_std_init: -1}}
  a2c: {use_sde: true, sde_sample_freq: 16, n_steps: 100, num_envs: 4, steps: 100000}
  sac:
    steps: 50000
    train_freq: 32
    gradient_steps: 12
    learning_starts: 0
    ent_coef: 0.1
    tau: 0.02
    n_steps: 5
    use_sde: true
    use_sde_at_warmup: true
    policy_kwargs: {log_std_init: -3.67, use_expln: true}

"Pendulum-*":
  ppo: {steps: 200000, gae_lambda: 0.9, learning_rate: 2e-3}

"gymnasium/box2d gymnasium/mujoco":
  ppo:
    steps: 1000000
    batch_size: 128
    learning_rate: 4e-4
    # With less noise, Hopper can settle for standing still.
    policy_kwargs: {log_std_init: -0.5}
  a2c: {steps: 1000000}
  dqn: {steps: 300000}
  td3: &published
    steps: 300000
    net_arch: [256, 256]
    buffer_size: 1000000
    learning_starts: 10000
    gradient_steps: 4
  sac: {<<: *published, learning_rate: 3e-4}

"LunarLander*":
  ppo: {steps: 500000, gae_lambda: 0.98, ent_coef: 0.01}

"CarRacing-*":
  all: {net_arch: [256]}
  ppo: {normalise: false, learning_rate: 1e-4, num_envs: 8}
  a2c: {normalise: false}
  dqn: {learning_rate: 1e-4, buffer_size: 50000}
  sac: {buffer_size: 50000}
  td3: {buffer_size: 50000}

"CliffWalking*":
  all: {eval_max_steps: 200}

"family/grid MiniGrid-* BabyAI-*":
  all:
    steps: 300000
    net_arch: [64]
    grid:
      channels: [wall, empty, goal, lava, key, ball, box, door, locked]
      width: 64
      colours: true
  ppo:
    num_envs: 128
    n_steps: 32
    batch_size: 1024
    n_epochs: 4
    learning_rate: 2e-3
    ent_coef: 0.01
    gae_lambda: 0.9
    eval_deterministic: false
  a2c:
    num_envs: 64
    n_steps: 8
    learning_rate: 5.14e-3
    ent_coef: 0.0152
    gae_lambda: 0.9
    eval_deterministic: false
  # With less entropy, about one run in five stops exploring before its first success.
  recurrent_ppo:
    {num_envs: 64, batch_size: 512, learning_rate: 3e-3, ent_coef: 0.02, gae_lambda: 0.8}
  dqn:
    <<: &wide_gap {num_envs: 32, target_update_interval: 250, action_gap: 0.9}
    n_steps: 9
    learning_rate: 1.11e-3
    exploration_fraction: 0.27
    # Once the buffer holds only successes, the values of the other actions drift.
    buffer_size: 1000000
    anneal: true

"shapegym/*":
  all: {eval_episodes: 100, eval_points: 20}

"*[/-]DoorKey-* *[/-]Unlock-*":
  all:
    grid: {channels: [wall, goal, key, door, locked], width: 64}

"*[/-]Empty-* *[/-]FourRooms-* *[/-]LavaGap* *[/-]LavaCrossing*":
  all:
    grid: {channels: [wall, empty, goal, lava], width: 64}

"*[/-]MultiRoom-*":
  all:
    grid: {channels: [wall, empty, goal, door], width: 64}

"*[/-]MultiRoom-N4-* *[/-]MultiRoom-N6-*":
  all:
    grid: {channels: [wall, empty, goal, door], width: 128}
  ppo: {gae_lambda: 0.95, ent_coef: 0.02}

"*[/-]DoorKey-5x5-* *[/-]DoorKey-6x6-* *[/-]Empty-* *[/-]KeyCorridorS3R1-* *[/-]MultiRoom-N2-*":
  all: {steps: 150000}

"*[/-]DoorKey-16x16-* *[/-]LavaCrossingS9* *[/-]UnlockPickup-* *[/-]KeyCorridorS3R[23]-* *[/-]MultiRoom-N4-*":
  all: {steps: 600000}

"*[/-]FourRooms-* *[/-]LavaCrossingS11* *[/-]MultiRoom-N6-* *[/-]ObstructedMaze-*":
  all: {steps: 1000000}

"shapegym/Memory-*":
  all:
    steps: 500000
    # Nearly every cell is a wall, so an LSTM finds the cue sooner in a view without them.
    grid: {channels: [empty, goal, key, ball], width: 32}
    net_arch: [32]
  # A policy that settles on one arm learns nothing more about the cue.
  recurrent_ppo:
    {num_envs: 32, batch_size: 256, learning_rate: 4e-3, ent_coef: 0.04, gae_lambda: 0.9}

"family/pitfalls":
  all: {steps: 200000}
  ppo:
    num_envs: 64
    n_steps: 32
    batch_size: 512
    learning_rate: 2e-3
    ent_coef: 0.05
    vf_coef: 0.002  # returns are about 50, and the critic's gradient would crowd out the policy's
  dqn: *wide_gap

"shapegym/Bicycle-*":
  ppo: {learning_rate: 1e-3, ent_coef: 0, vf_coef: 0.5}

"family/office":
  all: {steps: 300000}
  ppo:
    num_envs: 64
    n_steps: 32
    batch_size: 512
    gae_lambda: 0.7
    ent_coef: 0.02
    eval_deterministic: false
  dqn: {<<: *wide_gap, learning_rate: 1.11e-3, exploration_fraction: 0.27}

"family/robot Fetch*":
  all: {goal_zoom: 12, eval_points: 15}
  ppo:
    steps: 1000000
    num_envs: 64
    n_steps: 32
    batch_size: 512
    n_epochs: 5
    learning_rate: 1e-3
    gae_lambda: 0.9
  td3: &hindsight
    her: true
    steps: 100000
    num_envs: 32
    gradient_steps: 2
    learning_starts: 3200
    learning_rate: 2e-3
    tau: 0.02
  # An entropy bonus that starts at SB3's 1 is worth more than finishing.
  sac: {<<: *hindsight, ent_coef: 0.002}

"family/locomotion":
  all: {steps: 200000, eval_episodes: 50, eval_points: 10}
  ppo:
    normalise: true
    num_envs: 32
    n_steps: 64
    batch_size: 256
    n_epochs: 8
    learning_rate: 1e-3
    gae_lambda: 0.95
    policy_kwargs: {log_std_init: -1}
    ent_coef: 0
  a2c: {normalise: true, num_envs: 32, policy_kwargs: {log_std_init: -1}}
  td3: &walking
    {steps: 200000, num_envs: 32, gradient_steps: 1, n_steps: 5, learning_rate: 2e-3, tau: 0.02}
  sac: {<<: *walking, ent_coef: 0.002}

"shapegym/SparseHalfCheetah-*":
  all: {steps: 100000}
  ppo: {learning_rate: 2.77e-3, gae_lambda: 0.9}

"shapegym/SparseAnt-*":
  all: {steps: 150000}

"family/text":
  all: {steps: 150000}
  ppo:
    action_scoring: 32
    num_envs: 64
    n_steps: 32
    batch_size: 256
    learning_rate: 5e-3
    ent_coef: 0.01
    gae_lambda: 0.9
    eval_deterministic: false
  recurrent_ppo: {action_scoring: 0}
  dqn:
    action_scoring: 32
    num_envs: 32
    target_update_interval: 500
    learning_rate: 2.99e-3
    exploration_fraction: 0.248
    n_steps: 2
  a2c: {action_scoring: 32, num_envs: 64, learning_rate: 0.0145, ent_coef: 0.00351, gae_lambda: 0.9}

# While every reward is 0, normalising amplifies the critic's error, and the policy avoids submitting.
"shapegym/Repair-*":
  ppo: {normalize_advantage: false, ent_coef: 0.003}

"family/multiagent":
  all: {steps: 600000}
  ppo:
    num_envs: 64
    n_steps: 32
    batch_size: 1024
    learning_rate: 2e-3
    ent_coef: 0.01
    gae_lambda: 0.9
    eval_deterministic: false
  a2c: {num_envs: 64, learning_rate: 2e-3, ent_coef: 0.01, eval_deterministic: false}
  dqn: *wide_gap

"shapegym/Soccer-*":
  all: {steps: 200000, eval_episodes: 200, eval_points: 10}
  ppo: {num_envs: 64, n_steps: 32, batch_size: 512, ent_coef: 0.02, eval_deterministic: false}

"shapegym/Reach-* shapegym/OpenDrawer-*":
  ppo: {steps: 200000}

"shapegym/Reach-*":
  sac: {steps: 30000}
  td3: {steps: 30000}

"shapegym/PointMaze-*":
  ppo: {steps: 800000}

"shapegym/PickAndPlace-* shapegym/OpenDrawer-*":
  ppo: {gae_lambda: 0.8, policy_kwargs: {log_std_init: -0.7}}

"shapegym/Push-*":
  ppo: {steps: 1200000}

"shapegym/Foraging-* shapegym/Commons-*":
  all: {steps: 300000}

"shapegym/Commons-*":
  ppo: {learning_rate: 5e-4}

"shapegym/PickAndPlace-*":
  ppo: {steps: 1000000}

# Grids made with pixels=true, under SB3's NatureCNN.
pixels:
  all: {grid: null, net_arch: []}
  ppo: {num_envs: 32, batch_size: 256, learning_rate: 5e-4}
  recurrent_ppo: {num_envs: 32, batch_size: 256, learning_rate: 5e-4}
  a2c: {learning_rate: 7e-4}
  dqn: {learning_rate: 2e-4, buffer_size: 50000}
