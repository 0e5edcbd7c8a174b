description: Pays as the team's remaining moves fall, and charges for the reverse.
signals:
  remaining: (team_steps_left) / 30
terms:
  progress:
    kind: dense
    value: prev(remaining) - remaining
    weight: 0.5
