version: 1
gamma: 0.99
description: The task reward alone.
terms: {}
