"""Load Hugging Face models, as weights alone and once a process."""

import threading
from functools import cache
from typing import Any

from shapegym.errors import InputError, require_extra

_LOADING = threading.Lock()  # transformers patches torch while it builds a model


def load(name: str, loader: str, **options: Any) -> Any:
    """``transformers.<loader>.from_pretrained``. Code or pickles in the repository never run."""
    with _LOADING:
        return _load(name, loader, **options)


@cache
def _load(name: str, loader: str, **options: Any) -> Any:
    transformers = require_extra("transformers", "llm")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if loader.startswith("AutoModel"):
        options["use_safetensors"] = True
    try:
        return getattr(transformers, loader).from_pretrained(
            name, trust_remote_code=False, **options
        )
    except Exception as error:  # the hub, the disk and the weights each fail in their own way
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"cannot load the model {name!r}: {cause}") from None
