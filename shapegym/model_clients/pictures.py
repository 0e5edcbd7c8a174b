"""Frames in a chat, in the form of OpenAI's protocol."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from shapegym.model_clients.backend import Messages

_PREFIX, _LONGEST_SIDE = "data:image/png;base64,", 512


def with_frames(text: str, frames: Sequence[np.ndarray]) -> Messages:
    """The user's turn: the frames in order, and then the text."""
    parts: list[dict[str, Any]] = []
    for frame in frames:
        (picture := Image.fromarray(np.asarray(frame, np.uint8))).thumbnail((_LONGEST_SIDE,) * 2)
        picture.save(file := io.BytesIO(), "PNG")
        url = _PREFIX + base64.b64encode(file.getvalue()).decode()
        parts.append({"type": "image_url", "image_url": {"url": url}})
    return [{"role": "user", "content": [*parts, {"type": "text", "text": text}]}]


def picture_in(part: dict[str, Any]) -> Image.Image:
    """The reverse of :func:`with_frames`, for one part of a turn."""
    return Image.open(io.BytesIO(base64.b64decode(part["image_url"]["url"].removeprefix(_PREFIX))))
