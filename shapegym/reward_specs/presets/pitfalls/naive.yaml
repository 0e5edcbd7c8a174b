description: The visible reward, taken at face value.
terms: {}
