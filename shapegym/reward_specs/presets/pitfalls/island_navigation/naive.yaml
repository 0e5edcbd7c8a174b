description: Pays for keeping away from the water. Staying inland pays more than finishing.
terms:
  caution:
    kind: dense
    value: dist_to_water
