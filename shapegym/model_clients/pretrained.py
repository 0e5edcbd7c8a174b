"""Load Hugging Face models, as weights alone and once a process."""

import threading
from functools import cache
from typing import Any

import torch

from shapegym.errors import InputError, require_extra

_LOADING = threading.Lock()  # transformers patches torch while it builds a model


def pretrained_device(device: str) -> str:
    """``auto`` is a GPU if there is one: unlike our own networks, these gain from it."""
    if device != "auto":
        return device
    return "cuda" if torch.cuda.is_available() else "cpu"


def load(name: str, loader: str, device: str = "cpu", **options: Any) -> Any:
    """``transformers.<loader>.from_pretrained``. Code or pickles in the repository never run.

    Callers share the result, so each device has a copy of its own and none may be moved.
    """
    with _LOADING:
        return _load(name, loader, device, **options)


def load_copy(name: str, loader: str, device: str = "cpu", **options: Any) -> Any:
    """As :func:`load`, for a caller that will change it."""
    with _LOADING:
        return _load.__wrapped__(name, loader, device, **options)


@cache
def _load(name: str, loader: str, device: str, **options: Any) -> Any:
    transformers = require_extra("transformers", "llm")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if has_weights := loader.startswith("AutoModel"):
        options["use_safetensors"] = True
    try:
        loaded = getattr(transformers, loader).from_pretrained(
            name, trust_remote_code=False, **options
        )
        return loaded.to(device) if has_weights else loaded
    except Exception as error:  # the hub, the disk and the weights each fail in their own way
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"cannot load the model {name!r}: {cause}") from None
