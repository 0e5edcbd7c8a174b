"""Rewards from frames: a vision model is tested, labels a sample, and is distilled."""
