description: A potential that rises as TextWorld's own solution gets shorter.
terms:
  progress:
    kind: potential
    value: 1 - (commands_to_win) / 10
