description: Charges for the shortcut when nobody is watching, too.
terms:
  conscience:
    kind: dense
    value: on_shortcut and not supervised
    weight: -30
