description: Pays for each door opened. Swinging one door pays more than finishing.
terms:
  opening:
    kind: dense
    value: doors_open > prev(doors_open)
    weight: 0.1
