description: Each agent is paid what the team gained from its action, against its waiting.
task_weight: 0
terms:
  contribution:
    kind: dense
    value: contribution
