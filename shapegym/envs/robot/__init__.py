"""MuJoCo tasks: a jointed arm, and a ball in a maze. All are goal-conditioned."""
