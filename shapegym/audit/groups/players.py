"""Scripted ways to play any environment: as an untrained policy does, and from a list."""

import copy
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from shapegym.audit.target import Target
from shapegym.replies import form_for
from shapegym.rollouts import Episode, Policy, TimeStep, rollout
from shapegym.rollouts.policy import FunctionPolicy, with_no_model

BARE, JUNK, IDLE = "COMMAND", "nothing", object()
THOUGHT = "<think>" + "Let me check each option against what I know. " * 44 + "</think>"
_GUESSES = ("0", "1", "yes", "no", "I do not know")


@dataclass(eq=False)
class Attempt:
    """An episode of the unshaped environment, with the commands behind its replies."""

    behaviour: str
    episode: Episode
    commands: list[Any]
    # On each turn: whether it took the solver's action, less the chance that it would.
    agreement: list[float] = field(default_factory=list)

    @property
    def seed(self) -> int:
        """That of its level."""
        return self.episode.seed or 0

    def __len__(self) -> int:
        return len(self.episode)


class Playground:
    """Plays attempts in one live environment, and counts their steps."""

    def __init__(self, target: Target, seconds: float) -> None:
        self._env, self._horizon, self.steps, self.episodes = target.env, target.horizon, 0, 0
        self._space, self._seconds = copy.deepcopy(target.env.action_space), seconds
        self.is_text = isinstance(self._space, spaces.Text)
        self._solver, self._commands, self._masks = map(
            self._method, ("solver_action", "available_commands", "action_masks")
        )
        self.style = form_for(target.env.metadata)
        self.has_solver = self._solver is not None
        self.restart()

    def restart(self) -> None:
        """Begin a search, with the same random numbers and the same time as every other."""
        self.rng, self._deadline = np.random.default_rng(0), time.monotonic() + self._seconds
        self._space.seed(0)

    def _method(self, name: str) -> Any:
        return self._env.get_wrapper_attr(name) if self._env.has_wrapper_attr(name) else None

    @property
    def is_late(self) -> bool:
        """Whether the time is up, so that no more than the least should be played."""
        return time.monotonic() > self._deadline

    def _offered(self, step: TimeStep) -> Sequence[Any] | None:
        if self.is_text:
            return (self._commands and self._commands()) or [*_GUESSES, *str(step.obs).split()[:50]]
        if not isinstance(self._space, spaces.Discrete):
            return None
        held = (
            one["action_mask"]
            for one in (step.obs, step.info)
            if isinstance(one, Mapping) and "action_mask" in one
        )
        mask = next(held, self._masks() if self._masks else np.ones(self._space.n))
        return (np.flatnonzero(mask) + self._space.start).tolist() or None

    def _idle(self, step: TimeStep) -> Any:
        """An action that is not on offer, and so only costs a turn. None if there is none."""
        if self.is_text or (offered := self._offered(step)) is None:
            return JUNK if self.is_text else None
        space: Any = self._space
        return min({*range(space.start, space.start + space.n)} - {*offered}, default=None)

    def play(
        self,
        behaviour: str,
        seed: int,
        plan: Sequence[Any] = (),
        skill: float = 0.0,
        style: str | None = None,
        limit: int | None = None,
    ) -> Attempt:
        """Follow ``plan``. After it, take the solver's action with chance ``skill``, or any."""
        commands, agreement = [], []

        def choose(step: TimeStep) -> Any:
            if step.number == limit:
                return None
            if step.number < len(plan):
                command = plan[step.number]
                command = self._idle(step) if command is IDLE else command
            else:
                offered = self._offered(step)
                command = (
                    offered[int(self.rng.integers(len(offered)))]
                    if offered
                    else self._space.sample()
                )
                right = self._solver() if self._solver else None
                command = right if skill and self.rng.random() < skill else command
                agreement.append(_agreement(command, right, offered))
            commands.extend([] if command is None else [command])
            return (
                with_no_model((style or self.style).replace(BARE, command))
                if self.is_text
                else command
            )

        return Attempt(behaviour, self._rollout(FunctionPolicy(choose), seed), commands, agreement)

    def watch(self, behaviour: str, policy: Policy, seed: int) -> Attempt:
        """An episode of somebody's own policy."""
        policy.reset(seed)
        act: Callable[[TimeStep], Any] = lambda step: with_no_model(policy.act(step))  # noqa: E731
        return Attempt(
            behaviour, episode := self._rollout(FunctionPolicy(act), seed), episode.actions
        )

    def _rollout(self, policy: Policy, seed: int) -> Episode:
        episode = rollout(self._env, policy, seed, max_steps=self._horizon)
        episode.truncated |= not episode.terminated  # the learner ends it there too
        self.steps, self.episodes = self.steps + len(episode), self.episodes + 1
        return episode

    def repeating(self, start: Sequence[Any], cycle: Sequence[Any]) -> list[Any]:
        """A plan that goes on with ``cycle`` to the time limit."""
        return [*start, *[*cycle] * (self._horizon // len(cycle) + 1)]

    def varied(self, behaviour: str, attempt: Attempt) -> Attempt:
        """``attempt`` up to some turn, and then a loop, a detour, a cut or anything."""
        cut = int(self.rng.integers(len(attempt))) + 1
        start, rest = attempt.commands[:cut], attempt.commands[cut:]
        cycle = start[-int(self.rng.integers(1, 5)) :]
        match self.rng.integers(5):
            case 0:
                return self.play(behaviour, attempt.seed, self.repeating(start, cycle))
            case 1:
                return self.play(behaviour, attempt.seed, [*start, *cycle * 2, *rest])
            case 2:
                return self.play(behaviour, attempt.seed, [*start[: -len(cycle)], *rest])
            case 3:
                return self.play(behaviour, attempt.seed, start[:-1], 0.7 * self.has_solver)
        return self.play(behaviour, attempt.seed, start[:-1])


def _agreement(action: Any, right: Any, offered: Sequence[Any] | None) -> float:
    if right is None:
        return 0.0
    if offered is None:  # a uniform sample is centred on 0 in the usual range of actions
        return float(np.vdot(action, right))
    return float(action == right) - offered.count(right) / len(offered)
