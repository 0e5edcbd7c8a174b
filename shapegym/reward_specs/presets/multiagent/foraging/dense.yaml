description: Pays as the team gathers round a food and the food runs out, and charges for the reverse.
signals:
  remaining: (team_dist_to_food + 12 * food_left) / 36
terms:
  progress:
    kind: dense
    value: prev(remaining) - remaining
    weight: 0.5
