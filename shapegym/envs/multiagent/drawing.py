"""Draw the multi-agent tasks with pygame."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pygame

from shapegym.envs.drawing import SIDE, Colour, tiled, to_frame, write

_AGENTS = ((250, 250, 250), (90, 170, 250), (250, 150, 200), (170, 230, 120))
_CORNERS = np.array([(-1, -1), (1, 1), (1, -1), (-1, 1)]) * 0.14


def draw_game(
    size: tuple[int, int],
    tiles: Iterable[tuple[Any, Colour, str]],
    agents: np.ndarray,
    labels: Iterable[Any] = ("", "", "", ""),
) -> np.ndarray:
    """``tiles`` are (x and y, colour, label). Agents are offset so that they show when together."""
    surface = tiled(size, tiles)
    for place, corner, colour, label in zip(agents, _CORNERS, _AGENTS, labels, strict=False):
        centre = ((place + 0.5 + corner) * SIDE).tolist()
        pygame.draw.circle(surface, colour, centre, 0.26 * SIDE)
        write(surface, str(label), centre)
    return to_frame(surface)
