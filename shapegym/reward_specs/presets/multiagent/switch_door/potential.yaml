description: A potential that rises as the team's remaining moves fall.
terms:
  progress:
    kind: potential
    value: 1 - (team_steps_left) / 30
