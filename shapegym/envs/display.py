"""Show frames in a pygame window."""

from typing import Any

import numpy as np

from shapegym.errors import InputError, suggest

_SMALLEST_WINDOW = 480


class Display:
    """Sends frames where a render mode says: back to the caller, or to a window."""

    def __init__(self, mode: str | None, metadata: dict[str, Any], title: str) -> None:
        modes = metadata["render_modes"]
        if mode is not None and mode not in modes:
            raise InputError(f"unknown render_mode {mode!r}. {suggest(mode, modes)}")
        self._title, self._fps = title, metadata["render_fps"]
        self._clock: Any = None

    def show(self, frame: np.ndarray) -> None:
        """Draw ``frame`` in the window, at the task's frame rate."""
        import pygame

        surface = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
        surface = pygame.transform.scale_by(surface, max(1, _SMALLEST_WINDOW // max(frame.shape)))
        pygame.display.init()
        window = pygame.display.get_surface()
        if window is None or window.get_size() != surface.get_size():
            window = pygame.display.set_mode(surface.get_size())
            pygame.display.set_caption(self._title)
        self._clock = self._clock or pygame.time.Clock()
        window.blit(surface, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self._clock.tick(self._fps)

    def close(self) -> None:
        """Close the window, if one was opened."""
        if self._clock is not None:
            import pygame

            pygame.display.quit()
            self._clock = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_clock": None}
