"""Draw a grid state with pygame. No display is needed."""

from functools import cache

import numpy as np
import pygame

from shapegym.envs.grid import kernel

_FINE = 96  # tiles are drawn this large and scaled down, which smooths their edges
_FLOOR, _LINE = (24, 26, 32), (44, 47, 56)
_COLOURS = ((230, 70, 70), (70, 200, 100), (70, 130, 240), (165, 100, 230), (245, 210, 60))
_GREY = (120, 125, 138)
_ARROW = np.array([(-30, -27), (34, 0), (-30, 27), (-18, 0)])


def tile_size(width: int) -> int:
    """The side of a cell in pixels."""
    return 40 if width <= 11 else 24


def draw_grid(state: np.ndarray, width: int, seen: np.ndarray | None = None) -> np.ndarray:
    """An RGB picture. ``seen`` is the 7x7 mask of the agent's view, whose cells are lit."""
    size, cells = tile_size(width), state[:-3].reshape(-1, width)
    y, x = divmod(int(state[kernel.POSITION]), width)
    direction = int(state[kernel.DIRECTION])
    ahead_x, ahead_y = kernel.DX[direction], kernel.DY[direction]
    lit = {
        (x + ahead_x * (6 - j) - ahead_y * (i - 3), y + ahead_y * (6 - j) + ahead_x * (i - 3))
        for i, j in ([] if seen is None else np.argwhere(seen).tolist())
    }
    tiles = [
        [_tile(cell, size, (column, row) in lit) for column, cell in enumerate(line)]
        for row, line in enumerate(cells.tolist())
    ]
    if seen is not None:
        tiles[y][x] = _tile(int(cells[y, x]), size, True, direction, int(state[kernel.CARRIED]))
    return np.concatenate([np.concatenate(line, axis=1) for line in tiles])


@cache
def _tile(
    cell: int, size: int, lit: bool, facing: int | None = None, carried: int = kernel.EMPTY
) -> np.ndarray:
    surface = pygame.Surface((_FINE, _FINE))
    surface.fill(_FLOOR)
    pygame.draw.rect(surface, _LINE, surface.get_rect(), 2)
    _draw_thing(surface, cell)
    if lit:
        surface.fill((26, 26, 26), special_flags=pygame.BLEND_RGB_ADD)
    if facing is not None:
        dx, dy = kernel.DX[facing], kernel.DY[facing]
        arrow = _ARROW @ np.array([[dx, dy], [-dy, dx]]) + _FINE / 2
        pygame.draw.polygon(surface, (250, 250, 250), arrow.tolist())
        if carried != kernel.EMPTY:
            held = pygame.Surface((_FINE, _FINE), pygame.SRCALPHA)
            pygame.draw.circle(held, _FLOOR, (48, 48), 48)
            _draw_thing(held, carried)
            surface.blit(pygame.transform.smoothscale(held, (52, 52)), (44, 44))
    small = pygame.transform.smoothscale(surface, (size, size))
    return pygame.surfarray.array3d(small).swapaxes(0, 1)


def _draw_thing(surface: pygame.Surface, cell: int) -> None:
    kind, draw = cell & 15, pygame.draw
    colour = (*_COLOURS, _GREY)[(cell >> kernel.COLOUR_SHIFT) & 7]
    if kind in (kernel.WALL, kernel.GOAL):
        surface.fill(colour)
    elif kind == kernel.LAVA:
        surface.fill((240, 110, 30))
        for top in (24, 48, 72):
            wave = [(12 + 18 * k, top + (6 if k % 2 else -6)) for k in range(5)]
            draw.lines(surface, (150, 40, 10), False, wave, 5)
    elif kind == kernel.DOOR:
        state = (cell >> kernel.STATE_SHIFT) & 3
        if state != kernel.OPEN:
            surface.fill(colour if state == kernel.LOCKED else [part // 2 for part in colour])
        draw.rect(surface, colour, surface.get_rect(), 5 if state == kernel.OPEN else 10)
        if state == kernel.LOCKED:
            draw.circle(surface, _FLOOR, (48, 38), 12)
            draw.polygon(surface, _FLOOR, [(48, 34), (36, 72), (60, 72)])
        elif state == kernel.SHUT:
            draw.circle(surface, colour, (70, 48), 8)
    elif kind == kernel.KEY:
        draw.circle(surface, colour, (48, 28), 19, 9)
        for bar in ((43, 44, 10, 42), (52, 60, 14, 8), (52, 77, 14, 9)):
            draw.rect(surface, colour, bar)
    elif kind == kernel.BALL:
        draw.circle(surface, colour, (48, 48), 30)
    elif kind == kernel.BOX:
        draw.rect(surface, colour, (14, 14, 68, 68), 8)
        draw.rect(surface, colour, (14, 38, 68, 8))
