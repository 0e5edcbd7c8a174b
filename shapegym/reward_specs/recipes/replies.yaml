format:
  about: >-
    A final reward of the share of the episode's replies that pass `test`. A bonus on every turn
    would reward stalling, and a penalty would reward quitting.
  state: unbounded
  keys:
    test:
      - expression
      - "Such as `has_format(reply, 'answer')` or `matches(reply, '...')`."
      - has_format(reply)
  example: {test: has_key}
  text_example: {test: "has_format(reply, 'answer')", weight: 0.1, gate: {kind: outcome}}
  term: {kind: dense, value: total($test) / step if $ended else 0}

length:
  about: The length of each reply beyond `free`, as a share of `budget`, and at most 1.
  state: none
  is_cost: true
  keys:
    size: &size [expression, "A reply's length. `1` counts turns.", len(reply)]
    budget: [positive, The excess length that costs the whole weight., 1000.0]
    free: [number, The length that costs nothing., 0.0]
  example: {size: x, budget: 10}
  text_example: {free: 200, budget: 1000, weight: -0.1}
  term: {kind: dense, value: "clip(($size - $free) / $budget, 0, 1)"}

length_on_success:
  about: >-
    A final cost of the episode's whole length as a share of `budget`, at most 1, and only if it
    succeeded. Failures all cost the same, so nothing is gained by quitting. A weight between -1 and
    0 keeps every success above every failure.
  state: unbounded
  is_cost: true
  keys:
    size: *size
    budget: [positive, The length of an episode that costs the whole weight., 4000.0]
    success: &success [expression, Read on the last step., task_reward > 0]
  example: {size: 1, budget: 40}
  text_example: {budget: 2000, weight: -0.2}
  term:
    kind: dense
    value: min(total($size) / $budget, 1) if ($ended) and $success else 0

pear:
  about: >-
    On success, penalises the mean token entropy of the thinking beyond `alpha` times that of the
    answer, averaged over the turns (our reading of PEAR, Huang et al. 2025). The penalty stops at
    `most`, since one above 1 would put a success below a failure.
  state: unbounded
  keys:
    alpha: [number, The weight of the answer's entropy., 1.0]
    most: [positive, The largest penalty., 0.9]
    thinking: [expression, The entropy of the thinking., thinking_entropy(reply)]
    answer: [expression, The entropy of the answer., answer_entropy(reply)]
    success: *success
  example: {thinking: x / 10, answer: 0.1}
  text_example: {}
  term:
    kind: dense
    value: >-
      -min(total(max($thinking - $alpha * $answer, 0)) / step, $most)
      if ($ended) and $success else 0

rlpr:
  about: >-
    How much the policy's reasoning raises the mean probability of the reference answer's tokens
    (RLPR, Yu et al. 2025). It needs no verifier. The paper gives it 0.9, and a format score 0.1.
  state: none
  keys:
    probability: [expression, After the reasoning., reference_probability(reply)]
    prior: [expression, With no reasoning., reference_prior(reply)]
  example: {probability: x / 4, prior: 0.1}
  text_example: {weight: 0.9}
  term: {kind: dense, value: "max($probability - $prior, 0)"}

unlikely:
  about: >-
    On success, a bonus of 1 minus the geometric mean of the episode's token probabilities, so that
    rare correct answers are reinforced most (our reading of He et al. 2025, who rank within a
    group).
  state: unbounded
  keys:
    log_probability: [expression, Of a whole reply., log_probability(reply)]
    tokens: [expression, How many tokens it has., tokens(reply)]
    success: *success
  example: {log_probability: -x / 4, tokens: 1}
  text_example: {weight: 0.25}
  term:
    kind: dense
    value: >-
      1 - exp(total($log_probability) / max(total($tokens), 1))
      if ($ended) and $success else 0
