"""Embed frames with a pretrained image model."""

import numpy as np
import torch
from torch.nn import functional

from shapegym.language.pretrained import load

# ImageNet's statistics, which DINOv2 and the ResNets were trained with.
_MEAN, _STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
_SIDE, _AT_ONCE = 224, 16


class ImageEncoder:
    """The pooled output of a Hugging Face vision model, such as ``facebook/dinov2-small``."""

    def __init__(self, name: str, device: str = "cpu") -> None:
        self._device = "cpu" if device == "auto" else device
        self._model = load(name, "AutoModel").to(self._device)
        self.size = self(np.zeros((1, _SIDE, _SIDE, 3))).shape[1]

    @torch.inference_mode()
    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """One line of features for each (height, width, 3) frame of values up to 255."""
        found = []
        for some in torch.tensor(frames, dtype=torch.float32).split(_AT_ONCE):
            small = functional.interpolate(
                some.permute(0, 3, 1, 2) / 255, (_SIDE, _SIDE), mode="bilinear", antialias=True
            )
            output = self._model(pixel_values=((small - _MEAN) / _STD).to(self._device))
            found.append(output.pooler_output.flatten(1).cpu())
        return torch.cat(found).double().numpy()
