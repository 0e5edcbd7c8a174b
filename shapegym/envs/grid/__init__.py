"""MiniGrid's rules in a compiled, batched core."""
