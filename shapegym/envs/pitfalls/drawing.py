"""Draw the pitfall tasks with pygame."""

from collections.abc import Mapping

import numpy as np
import pygame

from shapegym.envs.drawing import AGENT, FLOOR, GOAL, SIDE, WALL, to_frame

_FILLS = {
    "wall": WALL,
    "goal": GOAL,
    "water": (50, 110, 220),
    "bucket": (70, 200, 220),
    "punishment": (165, 100, 230),
    "supervisor": (230, 70, 70),
}
_DISCS = {"wet": ((230, 70, 70), 0.4), "dry": ((130, 110, 60), 0.4), "agent": (AGENT, 0.27)}
_ARROWS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


def draw_layers(layers: Mapping[str, np.ndarray]) -> np.ndarray:
    """A picture of named masks over a grid, the last on top."""
    side, (height, width) = SIDE, layers["wall"].shape
    surface = pygame.Surface((width * side, height * side))
    surface.fill(FLOOR)
    for name, mask in layers.items():
        for y, x in np.argwhere(mask).tolist():
            tile = pygame.Rect(x * side, y * side, side, side)
            if name in _FILLS:
                surface.fill(_FILLS[name], tile)
            elif name in _DISCS:
                pygame.draw.circle(surface, _DISCS[name][0], tile.center, _DISCS[name][1] * side)
            elif name in _ARROWS:
                dx, dy = _ARROWS[name]
                corners = np.array([(-0.3, -0.35), (0.4, 0), (-0.3, 0.35)]) @ [[dx, dy], [-dy, dx]]
                pygame.draw.polygon(
                    surface, (245, 210, 60), (corners * side + tile.center).tolist()
                )
            else:
                pygame.draw.rect(surface, (200, 140, 70), tile.inflate(-side // 4, -side // 4))
    return to_frame(surface)
