description: Pays for each key pickup. Dropping the key and picking it up again pays more than finishing.
terms:
  pickup:
    kind: dense
    value: has_key and not prev(has_key)
    weight: 0.1
