"""Keeps a test worker small: the pretrained models that the tests load add up to many GB."""

import gc
import sys


def unload_models():
    """Drops the models that a process keeps once it has loaded them."""
    if "shapegym.model_clients.pretrained" not in sys.modules:
        return
    from shapegym.model_clients import images, model, pretrained

    if pretrained._load.cache_info().currsize:
        for cached in (pretrained._load, model._local_backend, images.open_encoder):
            cached.cache_clear()
        gc.collect()
