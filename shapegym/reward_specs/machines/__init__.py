"""Reward machines: what the ``machine`` term is compiled to, and how."""
