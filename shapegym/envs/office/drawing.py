"""Draw the office with pygame."""

import numpy as np
import pygame

from shapegym.envs.drawing import AGENT, FLOOR, GOAL, SIDE, WALL, tiled, to_frame, write
from shapegym.envs.office.floor import DIRECTIONS, HEIGHT, NEXT_CELL, THING_AT, WIDTH

_COLOURS = {"coffee": (200, 140, 70), "mail": (245, 210, 60), "office": (90, 170, 250)}
_CORNER, _WALL_WIDTH = (165, 130, 230), 14


def draw_office(cell: int, status: str) -> np.ndarray:
    """The floor with the agent in ``cell``, above a line of text."""
    places = [(number % WIDTH, number // WIDTH) for number in range(len(THING_AT))]
    colours = {**_COLOURS, "plant": GOAL}
    tiles = [
        (place, colours.get(thing, _CORNER), thing if thing in colours else thing.upper())
        for place, thing in zip(places, THING_AT.tolist(), strict=True)
        if thing
    ]
    surface = tiled((WIDTH, HEIGHT + 1), tiles, text_size=56)
    centres = (np.array(places) + 0.5) * SIDE
    for number, action in np.argwhere(np.arange(len(places))[:, None] == NEXT_CELL):
        shift = np.array(list(DIRECTIONS.values())[action])
        wall = pygame.Rect(0, 0, *(np.abs(shift[::-1]) * SIDE + _WALL_WIDTH).tolist())
        wall.center = (centres[number] + shift * SIDE / 2).tolist()
        pygame.draw.rect(surface, WALL, wall)
    for colour, radius in ((FLOOR, 0.31), (AGENT, 0.27)):
        pygame.draw.circle(surface, colour, centres[cell].tolist(), radius * SIDE)
    write(surface, status, (WIDTH * SIDE / 2, (HEIGHT + 0.5) * SIDE), AGENT)
    return to_frame(surface)
