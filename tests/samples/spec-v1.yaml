version: 1
description: Every single-agent key of format version 1.
gamma: 0.95
task_weight: 2.0
signals:
  gap: dist_to_goal / 10
terms:
  near:
    kind: potential
    value: -gap
    weight: {start: 1.0, end: 0.0, steps: 1000, curve: cosine}
  moved:
    kind: dense
    value: prev(gap) - gap
    when: has_key
    clip: [-1.0, 1.0]
    gate: {kind: outcome, condition: terminated}
  key:
    kind: event
    value: has_key and not prev(has_key)
    times: 2
    observe: true
    weight: {start: 0.0, end: 1.0, steps: 10, delay: 5}
  legs:
    kind: stages
    latch: false
    observe: true
    stages:
      - {until: has_key, minimise: dist_to_key, scale: 4.0}
      - {minimise: dist_to_goal}
