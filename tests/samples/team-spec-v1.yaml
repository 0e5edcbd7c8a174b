version: 1
gamma: 0.99
task_share: 0.5
terms:
  moving: {kind: dense, value: action != 0, agents: [agent_0], share: 0.25}
