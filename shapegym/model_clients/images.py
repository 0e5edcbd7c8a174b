"""Embed frames, and for a model such as SigLIP also texts, with a pretrained encoder."""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch.nn import functional

from shapegym.errors import InputError
from shapegym.model_clients.pretrained import load, pretrained_device

PIXELS = "pixels"  # names the encoder that only shrinks a frame
# The mean and deviation of each colour in training. DINOv2 and the ResNets take ImageNet's.
_IMAGENET = [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]
_COLOURS = {
    "siglip": [[0.5] * 3, [0.5] * 3],
    "clip": [[0.48145, 0.45783, 0.40821], [0.26863, 0.26130, 0.27578]],
}
_SIDE, _SMALL_SIDE, _AT_ONCE, _REMEMBERED = 224, 16, 16, 20_000


def _resized(frames: np.ndarray, side: int, device: str) -> torch.Tensor:
    pixels = (
        torch.tensor(np.asarray(frames), dtype=torch.float32).to(device).permute(0, 3, 1, 2) / 255
    )
    return functional.interpolate(pixels, (side, side), mode="bilinear", antialias=True)


class Shrinker:
    """A frame at 16 by 16 pixels, which costs next to nothing."""

    size = 3 * _SMALL_SIDE**2

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        return _resized(frames, _SMALL_SIDE, "cpu").flatten(1).double().numpy()


class ImageEncoder:
    """The pooled output of a Hugging Face vision model, such as ``facebook/dinov2-small``.

    A frame that it has met lately is not embedded again.
    """

    def __init__(self, name: str, device: str = "cpu") -> None:
        self._name, self._device = name, pretrained_device(device)
        self._model = load(name, "AutoModel", self._device)
        config, self._known = self._model.config, OrderedDict[bytes, np.ndarray]()
        self._reads_text = hasattr(self._model, "get_text_features")
        self._side = config.vision_config.image_size if self._reads_text else _SIDE
        self._colours = torch.tensor(_COLOURS.get(config.model_type, _IMAGENET))[..., None, None]
        self.size = self(np.zeros((1, _SIDE, _SIDE, 3))).shape[1]

    @torch.inference_mode()
    def _embedded(self, frames: np.ndarray) -> np.ndarray:
        mean, std = self._colours.to(self._device)
        embed = self._model.get_image_features if self._reads_text else self._model
        output = embed(pixel_values=(_resized(frames, self._side, self._device) - mean) / std)
        return output.pooler_output.flatten(1).float().cpu().numpy()

    def __call__(self, frames: np.ndarray | Sequence[np.ndarray]) -> np.ndarray:
        """One line of features for each (height, width, 3) frame of values up to 255."""
        keys = [hashlib.sha1(frame.tobytes()).digest() for frame in frames]
        new = list({key: n for n, key in enumerate(keys) if key not in self._known}.items())
        for some in (new[at : at + _AT_ONCE] for at in range(0, len(new), _AT_ONCE)):
            found = self._embedded(np.array([frames[n] for _, n in some]))
            self._known.update(zip((key for key, _ in some), found, strict=True))
        features = np.array([self._known[key] for key in keys], np.float64)
        while len(self._known) > _REMEMBERED:
            self._known.popitem(last=False)
        return features

    @torch.inference_mode()
    def of_texts(self, texts: Sequence[str]) -> np.ndarray:
        """One line of features for each text, in the space of the frames'."""
        if not self._reads_text:
            raise InputError(f"{self._name} reads no text; use one such as SigLIP, or examples")
        # SigLIP pools the last position, so it must be padded as it was in training.
        length = self._model.config.text_config.max_position_embeddings
        how = {"padding": "max_length", "max_length": length, "truncation": True}
        tokens = load(self._name, "AutoTokenizer")(list(texts), return_tensors="pt", **how)
        output = self._model.get_text_features(**tokens.to(self._device))
        return output.pooler_output.double().cpu().numpy()


@cache
def open_encoder(name: str, device: str = "cpu") -> ImageEncoder | Shrinker:
    """The encoder of that name, shared within the process."""
    return Shrinker() if name == PIXELS else ImageEncoder(name, device)
