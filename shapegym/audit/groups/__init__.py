"""Audit a reward for a learner that compares whole episodes, by the advantages it would give."""
