"""Anything with SB3's ``predict``, as a policy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

from shapegym.agents.action_masks import mask_method, reported_mask
from shapegym.agents.observations import FlatObservation
from shapegym.rollouts import Policy, TimeStep
from shapegym.signals import Team


class SB3Policy(Policy):
    """Carries a recurrent model's state, and samples without touching training's random stream.

    A maskable model is given the mask of ``env``, or else that in the observation or info.
    """

    def __init__(
        self,
        model: Any,
        space: gym.Space,
        team: Team | None = None,
        deterministic: bool = False,
        env: gym.Env | None = None,
    ) -> None:
        self.model, self._flat, self._team = model, FlatObservation(space), team
        network = getattr(model, "_policy", getattr(model, "policy", model))
        self._is_maskable = isinstance(network, MaskableActorCriticPolicy)
        self._deterministic = deterministic
        self._action_masks = mask_method(env) if env is not None and self._is_maskable else None
        self.takes_batches = self._action_masks is None

    def reset(self, seed: int) -> None:
        self._state: Any = None
        self._gpus = range(torch.cuda.device_count() * torch.cuda.is_initialized())
        with torch.random.fork_rng(self._gpus):
            torch.manual_seed(seed)
            self._generators = self._generators_now()

    def _generators_now(self) -> list[torch.Tensor]:
        return [torch.get_rng_state(), *map(torch.cuda.get_rng_state, self._gpus)]

    def _set_generators(self, states: list[torch.Tensor]) -> None:
        torch.set_rng_state(states[0])
        for gpu, state in enumerate(states[1:]):
            torch.cuda.set_rng_state(state, gpu)

    @contextmanager
    def _own_generators(self) -> Iterator[None]:
        outer = self._generators_now()
        self._set_generators(self._generators)
        try:
            yield
        finally:
            self._generators = self._generators_now()
            self._set_generators(outer)

    def act(self, step: TimeStep) -> Any:
        options: dict[str, Any] = {"deterministic": self._deterministic}
        options |= {} if self._state is None else {"state": self._state}
        if self._action_masks:
            options["action_masks"] = self._action_masks()
        elif self._is_maskable:
            options["action_masks"] = reported_mask(step.obs, step.info)
        with self._own_generators():
            action, self._state = self.model.predict(self._flat(step.obs), **options)
        if step.batch_size is not None:
            return action
        return self._team.join(action) if self._team else np.asarray(action)[()]
