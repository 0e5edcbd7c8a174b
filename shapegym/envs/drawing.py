"""The colours and pygame helpers that the families share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pygame

Colour = tuple[int, int, int]
FLOOR, WALL, GOAL, AGENT = (24, 26, 32), (120, 125, 138), (70, 200, 100), (250, 250, 250)
_FINE = 3  # drawn three times as large and scaled down, which smooths edges
SIDE = 48 * _FINE


def to_frame(surface: pygame.Surface) -> np.ndarray:
    """A surface drawn at the fine scale, as an RGB array."""
    small = pygame.transform.smoothscale_by(surface, 1 / _FINE)
    return np.ascontiguousarray(pygame.surfarray.array3d(small).swapaxes(0, 1))


def write(
    surface: pygame.Surface, text: str, centre: Any, colour: Colour = FLOOR, size: int = 70
) -> None:
    """Put ``text`` around ``centre``."""
    if text:
        pygame.font.init()
        words = pygame.font.Font(None, size).render(text, True, colour)
        surface.blit(words, words.get_rect(center=centre))


def tiled(
    size: tuple[int, int], tiles: Iterable[tuple[Any, Colour, str]], text_size: int = 70
) -> pygame.Surface:
    """A floor of ``size`` columns and rows. ``tiles`` are (x and y, colour, label)."""
    surface = pygame.Surface(np.multiply(size, SIDE).tolist())
    surface.fill(FLOOR)
    for (x, y), colour, label in tiles:
        tile = pygame.Rect(x * SIDE, y * SIDE, SIDE, SIDE).inflate(-6, -6)
        surface.fill(colour, tile)
        write(surface, label, tile.center, size=text_size)
    return surface
