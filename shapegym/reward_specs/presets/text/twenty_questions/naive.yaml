description: Pays for each question. Asking on when the answer is known pays more than guessing.
terms:
  asking:
    kind: dense
    value: questions_left < prev(questions_left)
    weight: 0.5
