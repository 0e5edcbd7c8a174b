"""The precision in which a pretrained model is held and run."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from shapegym.model_clients.pretrained import load

_LARGEST_IN_FULL = 500_000_000  # weights, which take 2 GB in 32 bits
_BLOCK = 2**19  # weights widened at a time, few enough to stay in the processor's cache


def has_bfloat16(device: str) -> bool:
    """Whether the hardware computes in half precision, which about halves the time."""
    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported()
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)())


class _Widening(nn.Linear):
    """Keeps its weights in 16 bits, and computes in 32."""

    def forward(self, input: Tensor) -> Tensor:
        input = input.float()  # some models cast it to the weights' type
        blocks = self.weight.split(max(_BLOCK // self.in_features, 1))
        output = torch.cat([functional.linear(input, block.float()) for block in blocks], -1)
        return output if self.bias is None else output + self.bias


class _WideningEmbedding(nn.Embedding):
    """Widens only the rows that it looks up."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input).float()


def widen(model: nn.Module, embeddings: bool = True) -> None:
    """Make a 16-bit model compute in 32 bits, with little more memory than it has.

    Without ``embeddings`` those are held in 32 bits, for models that cast their inputs to match.
    """
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = _Widening
        elif embeddings and type(layer) is nn.Embedding:
            layer.__class__ = _WideningEmbedding
        for name, weight in layer.named_parameters(recurse=False):
            if not (isinstance(layer, _Widening | _WideningEmbedding) and name == "weight"):
                weight.data = weight.data.float()


def load_to_run(name: str, loader: str, device: str) -> Any:
    """A model for inference. A large one stays in 16 bits even where the CPU cannot use them."""
    if has_bfloat16(device):
        return load(name, loader, device, dtype=torch.bfloat16)
    model = load(name, loader, device, dtype="auto")
    if device == "cpu" and model.num_parameters() > _LARGEST_IN_FULL:
        widen(model, embeddings=loader == "AutoModelForCausalLM")
        return model
    return model.float()
