description: Pays as TextWorld's own solution gets shorter, and charges for the reverse.
signals:
  remaining: (commands_to_win) / 10
terms:
  progress:
    kind: dense
    value: prev(remaining) - remaining
    weight: 0.5
