"""An attention cache that grows in place."""

from typing import Any

from torch import Tensor
from transformers import DynamicCache, DynamicLayer

_SPARE = 1024  # tokens


class _InPlaceLayer(DynamicLayer):
    """Transformers copies its cache for each token, and the freed copies can hold a gigabyte."""

    _buffers: tuple[Tensor, ...] = ()

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> Any:
        keys, values = key_states, value_states
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        start = self.get_seq_length()
        end = start + keys.shape[-2]
        if not self._buffers or end > self._buffers[0].shape[-2]:
            larger = tuple(
                new.new_empty(*new.shape[:-2], end + _SPARE, new.shape[-1])
                for new in (keys, values)
            )
            for buffer, old in zip(larger, self._buffers, strict=False):
                buffer[..., :start, :] = old[..., :start, :]
            self._buffers = larger
        for buffer, new in zip(self._buffers, (keys, values), strict=True):
            buffer[..., start:end, :] = new
        self.keys, self.values = (buffer[..., :end, :] for buffer in self._buffers)
        return self.keys, self.values


def empty_cache(config: Any) -> DynamicCache:
    """For a model whose every layer attends to all earlier tokens."""
    cache = DynamicCache(config=config)
    cache.layers = [_InPlaceLayer() for _ in cache.layers]
    return cache
