"""One episode in memory, and a spec replayed over it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shapegym.reward_specs import RewardEngine
from shapegym.reward_specs.batch import Array, Batch, SingleBatch
from shapegym.wrappers.success import reported_success


@dataclass
class Episode:
    """There is one more observation and info than there are actions: those of the reset."""

    seed: int | None
    observations: list[Any]
    infos: list[dict[str, Any]]
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    terminated: bool = False
    truncated: bool = False
    objectives: list[float] | None = None  # the hidden objective of each step, if there is one

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def has_ended(self) -> bool:
        """False if the policy or a cap stopped it first."""
        return self.terminated or self.truncated

    @property
    def success(self) -> bool | None:
        """Whether it succeeded, by the last step on which the environment says."""
        flags = map(reported_success, reversed(self.infos[1:]))
        return next((flag for flag in flags if flag is not None), None)

    def term_rewards(self) -> dict[str, list[float]]:
        """In a shaped environment: each term's reward on each step."""
        steps = [info["reward_terms"] for info in self.infos[1:]]
        return {name: [step[name] for step in steps] for name in (steps[0] if steps else ())}

    def batches(self) -> Iterator[Batch]:
        """The reset, and then each step, as the engine takes them."""
        yield SingleBatch(self.observations[0], self.infos[0])
        for step, (action, reward) in enumerate(zip(self.actions, self.rewards, strict=True), 1):
            last = step == len(self)
            batch = SingleBatch(self.observations[step], self.infos[step])
            yield batch.after(action, reward, last and self.terminated, last and self.truncated)


def replay(engine: RewardEngine, episode: Episode) -> dict[str, Array]:
    """Each term's reward on each step of an episode of the unshaped environment.

    After a step on which the spec terminates it, every reward is 0.
    """
    batches = episode.batches()
    memory = engine.start(next(batches))
    rewards = {name: np.zeros(len(episode)) for name in ("task", *engine.spec.terms)}
    for step, batch in enumerate(batches):
        for name, part in engine.evaluate(batch, memory)[1].items():
            rewards[name][step] = part.item()
        if batch.terminated.item():
            break
    return rewards
