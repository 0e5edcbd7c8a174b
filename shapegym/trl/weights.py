"""A model in training, with its optimiser and the files that keep them."""

import io
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from shapegym.errors import InputError, require_extra
from shapegym.model_clients.pretrained import load_copy

ADAPTER, WHOLE = "adapter_model.safetensors", "model.safetensors"


class TrainedModel:
    """With a ``rank``, only a LoRA adapter is trained and saved (Hu et al. 2021)."""

    def __init__(self, name: str, rank: int, learning_rate: float, seed: int, device: str) -> None:
        self._peft, self._has_adapter = require_extra("peft", "trl"), bool(rank)
        # Small updates to the weights themselves would be lost in 16 bits.
        dtype = "auto" if rank and device != "cpu" else torch.float32
        self.tokenizer = load_copy(name, "AutoTokenizer")
        self.model = load_copy(name, "AutoModelForCausalLM", device, dtype=dtype)
        if rank:
            lora = {"r": rank, "lora_alpha": 2 * rank, "target_modules": "all-linear"}
            with torch.random.fork_rng([]):
                torch.manual_seed(seed)
                config = self._peft.LoraConfig(task_type="CAUSAL_LM", **lora)
                self.model = self._peft.get_peft_model(self.model, config)
        self._weights = {k: v for k, v in self.model.named_parameters() if v.requires_grad}
        self.optimiser = torch.optim.AdamW(self._weights.values(), learning_rate, weight_decay=0)

    def files(self) -> dict[str, bytes]:
        """As ``from_pretrained`` reads them."""
        with TemporaryDirectory() as folder:
            self.model.save_pretrained(
                folder, **{} if self._has_adapter else {"max_shard_size": "1TB"}
            )
            self.tokenizer.save_pretrained(folder)
            made = (path for path in Path(folder).iterdir() if path.is_file())
            return {path.name: path.read_bytes() for path in made if path.name != "README.md"}

    def load(self, folder: Path) -> None:
        """Take the weights that :meth:`files` left there."""
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        path = folder / (ADAPTER if self._has_adapter else WHOLE)
        try:
            if self._has_adapter:
                self._peft.set_peft_model_state_dict(self.model, load_file(path))
            else:  # the file leaves out tied weights, and may name others in its own way
                saved = load_copy(str(folder), "AutoModelForCausalLM", dtype=torch.float32)
                self.model.load_state_dict(saved.state_dict())
        except (OSError, RuntimeError, SafetensorError) as error:
            raise InputError(f"cannot load the weights in {path}: {error}") from None

    def checkpoint(self) -> dict[str, np.ndarray]:
        """The weights in training, and the optimiser's state."""
        weights = {name: one.detach() for name, one in self._weights.items()}
        torch.save([weights, self.optimiser.state_dict()], content := io.BytesIO())
        return {"torch": np.frombuffer(content.getvalue(), np.uint8)}

    def restore(self, arrays: Mapping[str, Any]) -> None:
        """Go on from a checkpoint."""
        weights, state = torch.load(io.BytesIO(arrays["torch"].tobytes()), "cpu", weights_only=True)
        self.model.load_state_dict(weights, strict=False)
        self.optimiser.load_state_dict(state)
