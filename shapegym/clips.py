"""Animated GIFs of episodes."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_WIDTH, _LINE_HEIGHT = 320, 18
_LAST_FRAME_MS = 1000


@cache
def _font() -> Any:
    return ImageFont.load_default(13)


def captioned(frame: np.ndarray, *lines: str) -> Image.Image:
    """``frame`` at a standard width, with lines of text under it."""
    picture = Image.fromarray(np.asarray(frame, np.uint8)).convert("RGB")
    height = round(picture.height * _WIDTH / picture.width)
    canvas = Image.new("RGB", (_WIDTH, height + _LINE_HEIGHT * len(lines) + 8), (16, 17, 21))
    canvas.paste(picture.resize((_WIDTH, height), Image.Resampling.BILINEAR))
    draw, font = ImageDraw.Draw(canvas), _font()
    for number, line in enumerate(lines):
        draw.text((8, height + 4 + _LINE_HEIGHT * number), line, (235, 235, 235), font)
    return canvas


def save_gif(episodes: Sequence[Sequence[Image.Image]], path: Path, fps: float) -> None:
    """Write episodes one after another, pausing at the end of each."""
    step_ms = max(20, round(1000 / fps))
    frames = [f.quantize(method=Image.Quantize.FASTOCTREE) for episode in episodes for f in episode]
    durations = [ms for e in episodes for ms in [step_ms] * (len(e) - 1) + [_LAST_FRAME_MS]]
    frames[0].save(path, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
