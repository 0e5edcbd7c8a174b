"""A spec for simulators that keep their state in torch tensors, on any device."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import torch

from shapegym._util.validation import positive_int
from shapegym.errors import InputError, KeyPath, SpecError
from shapegym.reward_specs import EnvInterface, RewardEngine, Schedule, SpecLike, resolve_spec
from shapegym.reward_specs.backends.step_code import start_code, step_code
from shapegym.reward_specs.backends.straight_line import Value
from shapegym.reward_specs.backends.torch_inputs import BoundProgram, cloned_inputs
from shapegym.signals import ATTRIBUTES
from shapegym.wrappers.attributes import attribute_of

__all__ = ["TorchReward", "TorchStep"]


class TorchStep(NamedTuple):
    """Tensors with one number for each environment. ``terms`` sum to ``reward``."""

    reward: torch.Tensor
    terms: dict[str, torch.Tensor]
    metrics: dict[str, torch.Tensor]
    terminated: torch.Tensor | None  # if the spec has `terminate`: that, or the given flag


class TorchReward:
    """Evaluate a spec on tensors, with no copy to the host and no wait for the device.

    Every tensor has the environments on its first axis; a Python number stands for all of them.
    A name that the spec does not define is looked up in ``signals``, and ``env.name`` in ``env``.
    Give an environment's ``interface`` to use its presets and the scales of its signals.

    It covers expressions, the kinds ``dense``, ``potential``, ``event``, ``stages`` and ``combine``
    and those made of them, schedules, ``when``, ``clip``, ``cap``, and the gates that neither
    learn nor judge. It cannot raise on a NaN without waiting: a NaN reaches the reward through
    arithmetic, and is false in a comparison.

    >>> spec = {"terms": {"jerk": {"kind": "dense", "value": "-sum((v - prev(v))**2)"}}}
    >>> reward = TorchReward(spec, num_envs=2)
    >>> reward.reset(signals={"v": torch.zeros(2, 3)})
    >>> reward.step(signals={"v": torch.ones(2, 3)}).reward
    tensor([-3., -3.])
    """

    def __init__(
        self,
        spec: SpecLike,
        num_envs: int,
        *,
        device: str | torch.device = "cpu",
        dtype: torch.dtype = torch.float32,
        env: Any = None,
        interface: EnvInterface | None = None,
    ) -> None:
        interface = interface or EnvInterface(gym.Space(), gym.Space(), is_unknown=True)
        self.reward_spec = spec = resolve_spec(spec, interface.presets)
        self.engine = _engine_or_refusal(spec, interface)
        self.engine.require_room(positive_int("num_envs", num_envs))
        if not dtype.is_floating_point:
            raise InputError(f"dtype must be a floating-point type, not {dtype}")
        self._layout, self._env = (num_envs, dtype, torch.empty(0, device=device).device), env
        self._state: dict[str, torch.Tensor] | None = None
        self._start: BoundProgram | None = None
        self._step: BoundProgram | None = None
        # The shape of prev(action) is unknown before the first step, so the resets wait for it.
        self._remembers_actions = any("action" in s.update.uses for s in self.engine.slots.values())
        self._action: Any = None
        self._waiting: list[tuple[Any, dict[str, Any]]] = []

    @torch.no_grad()
    def reset(
        self,
        mask: torch.Tensor | None = None,
        *,
        obs: Any = None,
        info: Mapping[str, Any] | None = None,
        signals: Mapping[str, Any] | None = None,
    ) -> None:
        """Begin episodes where ``mask`` is true, or everywhere, from the state after the reset."""
        size, roots = self._layout[0], self._roots(obs, info, signals)
        if mask is not None and (
            getattr(mask, "dtype", None) != torch.bool or mask.shape != (size,)
        ):
            raise InputError(f"the mask must be a tensor of {size} bools")
        if mask is not None and self._state is None and not self._waiting:
            raise gym.error.ResetNeeded("the first reset must cover every environment")
        if self._action is None and self._remembers_actions:
            self._waiting.append(
                (
                    None if mask is None else mask.clone(),
                    cloned_inputs(roots, self.engine.bound.input_paths()),
                )
            )
        else:
            self._begin(mask, roots)

    def _begin(self, mask: torch.Tensor | None, roots: dict[str, Any]) -> None:
        roots["action"] = self._action  # only for its shape
        if (results := self._start and self._start.run(roots, {})) is None:
            self._start = self._compiled(roots, self._start_results)
            results = self._start.run(roots, {})
        fresh = dict(zip(self._start.slots, results, strict=True))  # type: ignore[union-attr, arg-type]
        if self._state is None:
            self._state = {key: value.clone() for key, value in fresh.items()}
            return
        for key, old in self._state.items():
            new = _of_rank(fresh[key], old.ndim)
            chosen = (
                new.expand_as(old).clone()
                if mask is None
                else torch.where(mask.view(-1, *[1] * (old.ndim - 1)), new, old)
            )
            self._state[key] = chosen

    @torch.no_grad()
    def step(
        self,
        *,
        obs: Any = None,
        info: Mapping[str, Any] | None = None,
        signals: Mapping[str, Any] | None = None,
        action: Any = None,
        task_reward: torch.Tensor | float = 0.0,
        terminated: torch.Tensor | bool = False,
        truncated: torch.Tensor | bool = False,
    ) -> TorchStep:
        """The rewards of one step, from the state after it and before any reset."""
        if self._waiting:
            self._action = 0.0 if action is None else action
            while self._waiting:
                self._begin(*self._waiting.pop(0))
        if (state := self._state) is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        roots = self._roots(obs, info, signals)
        roots |= {"action": action, "task_reward": task_reward}
        roots |= {"terminated": terminated, "truncated": truncated}
        if (results := self._step and self._step.run(roots, state)) is None:
            self._step = self._compiled(roots, self._step_results)
            results = self._step.run(roots, state)
        each = iter(results)  # type: ignore[arg-type]
        reward = next(each)
        terms = {name: next(each) for name in ("task", *self.reward_spec.terms)}
        metrics = {name: next(each) for name in self.engine.metrics}
        ended = next(each).bool() if self.engine.terminates else None
        state.update(zip(self._step.slots, each, strict=True))  # type: ignore[union-attr]
        self.engine.count_steps(self._layout[0])
        if self.engine.follows_success:
            raise InputError(
                "a schedule cannot follow success on torch; measure it, and call set_weight"
            )
        return TorchStep(reward, terms, metrics, ended)

    def set_weight(self, name: str, weight: float | Schedule | str | Mapping[str, Any]) -> None:
        """Replace the weight of one term from the next step on."""
        self.engine.set_weight(name, weight)

    def set_param(self, name: str, value: float | Schedule | Mapping[str, Any]) -> None:
        """Replace one of the spec's params from the next step on."""
        self.engine.set_param(name, value)

    def _roots(self, obs: Any, info: Any, signals: Any) -> dict[str, Any]:
        info = {**(info or {}), **({} if signals is None else {"signals": signals})}
        if self.engine.attributes:
            info[ATTRIBUTES] = _Attributes(self.engine, self._env)
        return {"obs": obs, "info": info}

    def _compiled(
        self, roots: dict[str, Any], results: Callable[["BoundProgram"], list[Value]]
    ) -> "BoundProgram":
        try:
            (compiled := BoundProgram(roots, *self._layout)).build(results)
        except SpecError as error:
            raise self.reward_spec.locate(error) from None
        return compiled

    def _start_results(self, compiled: "BoundProgram") -> list[Value]:
        compiled.is_start = True
        memory = start_code(self.engine, compiled).memory
        compiled.slots = list(memory)
        return list(memory.values())

    def _step_results(self, compiled: "BoundProgram") -> list[Value]:
        state = self._state or {}
        shapes = {key: tuple(value.shape[1:]) for key, value in state.items()}
        code = step_code(self.engine, compiled, shapes)
        for key, value in code.memory.items():
            state[key] = _of_rank(state[key], 1 + len(value.shape)).expand(-1, *value.shape)
        compiled.slots, compiled.examples = list(code.memory), compiled.examples | state
        ends = [code.terminated] * self.engine.terminates
        return [
            code.total,
            *code.parts.values(),
            *code.metrics.values(),
            *ends,
            *code.memory.values(),
        ]


class _Attributes:
    def __init__(self, engine: RewardEngine, env: Any) -> None:
        self._engine, self._env = engine, env

    def __getitem__(self, text: str) -> Any:
        try:
            if (steps := self._engine.attributes[text])[0] != "env" or self._env is None:
                raise SpecError("TorchReward reads only env.name, of the object given as env=")
            return attribute_of(steps, self._env)
        except SpecError as error:
            raise self._engine.bound.error_at(
                text, f"cannot read {text}: {error.problem}"
            ) from None


def _of_rank(tensor: torch.Tensor, rank: int) -> torch.Tensor:
    """With axes added after the first, so that each environment's value broadcasts."""
    return tensor if tensor.ndim >= rank else tensor[(slice(None), *[None] * (rank - tensor.ndim))]


def _engine_or_refusal(spec: Any, interface: EnvInterface) -> RewardEngine:
    """Other kinds are refused before they are bound, since that may load a model."""
    found: list[tuple[KeyPath, str]] = [
        (("terms", name), f"the kind {one.kind!r}")
        for name, term in spec.terms.items()
        for one in term.walk()
        if one.kind not in ("dense", "potential", "event", "stages", "combine")
    ]
    found += [
        (("terms", k, "observe"), "'observe'")
        for k, t in spec.terms.items()
        if getattr(t, "observe", 0)
    ]
    shares = [spec.task_share, spec.sides, *(t.share or t.zero_sum for t in spec.terms.values())]
    found += [((), "several agents")] * bool(interface.team or any(shares))
    for path, what in found or (engine := RewardEngine(spec, interface)).bound.obstacles():
        raise spec.locate(SpecError(f"the torch backend does not cover {what}", path))
    return engine
