"""Draw the multi-agent tasks with pygame."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pygame

from shapegym.envs.pitfalls.drawing import FLOOR, to_frame

Colour = tuple[int, int, int]
_SIDE = 144
_AGENTS = ((250, 250, 250), (90, 170, 250), (250, 150, 200), (170, 230, 120))
_CORNERS = np.array([(-1, -1), (1, 1), (1, -1), (-1, 1)]) * 0.14


def draw_game(
    size: tuple[int, int],
    tiles: Iterable[tuple[Any, Colour, str]],
    agents: np.ndarray,
    labels: Iterable[Any] = ("", "", "", ""),
) -> np.ndarray:
    """``tiles`` are (x and y, colour, label). Agents are offset so that they show when together."""
    pygame.font.init()
    font, surface = pygame.font.Font(None, 70), pygame.Surface(np.multiply(size, _SIDE).tolist())
    surface.fill(FLOOR)

    def write(text: str, centre: Any) -> None:
        if text:
            words = font.render(text, True, FLOOR)
            surface.blit(words, words.get_rect(center=centre))

    for (x, y), colour, label in tiles:
        tile = pygame.Rect(x * _SIDE, y * _SIDE, _SIDE, _SIDE).inflate(-6, -6)
        surface.fill(colour, tile)
        write(label, tile.center)
    for place, corner, colour, label in zip(agents, _CORNERS, _AGENTS, labels, strict=False):
        centre = ((place + 0.5 + corner) * _SIDE).tolist()
        pygame.draw.circle(surface, colour, centre, 0.26 * _SIDE)
        write(str(label), centre)
    return to_frame(surface)
