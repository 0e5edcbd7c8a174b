description: A potential that rises as the team gathers round a food and the food runs out.
terms:
  progress:
    kind: potential
    value: 1 - (team_dist_to_food + 12 * food_left) / 36
