"""Gymnasium's MuJoCo bodies, with a sparse reward for reaching a target."""
