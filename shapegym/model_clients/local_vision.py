"""A Hugging Face vision-language model in this process."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch

from shapegym.errors import InputError
from shapegym.model_clients.backend import Backend, Messages, Question, Reply
from shapegym.model_clients.local import chances_of
from shapegym.model_clients.pictures import picture_in
from shapegym.model_clients.precision import load_to_run
from shapegym.model_clients.pretrained import load, pretrained_device


class LocalVisionBackend(Backend):
    """Picks among one-word answers, and writes free text greedily. It loads on first use."""

    def __init__(self, model: str, timeout: float, device: str) -> None:
        self.name, self.identity, self._timeout = model, f"local vision {model}", timeout
        self._device = pretrained_device(device)

    @cached_property
    def _model(self) -> Any:
        return load_to_run(self.name, "AutoModelForImageTextToText", self._device)

    @cached_property
    def _processor(self) -> Any:
        processor = load(self.name, "AutoProcessor")
        if not hasattr(processor, "image_processor"):
            raise InputError(f"{self.name} takes no pictures; name a vision-language model")
        processor.image_processor.do_image_splitting = False  # a frame is too small to need tiles
        return processor

    def _inputs(self, messages: Messages) -> Any:
        turns, pictures = [], []
        for turn in messages:
            content = turn["content"]
            parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
            pictures += [picture_in(part) for part in parts if part["type"] == "image_url"]
            parts = [part if part["type"] == "text" else {"type": "image"} for part in parts]
            turns.append({"role": turn["role"], "content": parts})
        text = self._processor.apply_chat_template(turns, add_generation_prompt=True)
        inputs = self._processor(text=text, images=pictures or None, return_tensors="pt")
        return inputs.to(self._device, dtype=self._model.dtype)

    @torch.inference_mode()
    def choose(self, messages: Messages, options: Sequence[str]) -> Reply:
        inputs = self._inputs(messages)
        scores = self._model(**inputs, logits_to_keep=1).logits[0, -1]
        chances = chances_of(options, scores, self._processor.tokenizer, after_space=True)
        return Reply(json.dumps({"chances": chances}), inputs["input_ids"].shape[1] + 1)

    @torch.inference_mode()
    def generate(self, question: Question, seeds: Sequence[int]) -> list[Reply]:
        if question.schema or question.temperature:
            raise InputError(f"{self.name} can describe pictures, but not write specs")
        inputs = self._inputs(question.messages)
        limits = {"max_new_tokens": question.max_tokens, "max_time": self._timeout}
        tokens = self._model.generate(**inputs, **limits, do_sample=False)[0]
        written = tokens[inputs["input_ids"].shape[1] :]
        text = self._processor.tokenizer.decode(written, skip_special_tokens=True).strip()
        return [Reply(text, len(tokens))] * len(seeds)
