"""Tasks whose visible reward, or its obvious shaping, leads an agent astray."""
