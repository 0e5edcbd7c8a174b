description: The task reward alone.
terms: {}
