description: Pays for each view that is new in the episode and stranger than the one before (NovelD).
terms:
  novelty:
    kind: noveld
    over: obs['image']
    normalise: std
    weight: 0.002
