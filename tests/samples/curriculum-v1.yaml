method: plr
levels: 5
temperature: 0.3
stages:
  - shapegym/DoorKey-5x5-v0
  - id: shapegym/DoorKey-6x6-v0
    env_args: {max_steps: 100}
