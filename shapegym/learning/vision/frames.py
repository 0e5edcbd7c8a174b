"""The states that a vision model is shown: some of known outcome, and a spread of others."""

from collections import defaultdict
from collections.abc import Sequence
from os import PathLike

import gymnasium as gym
import numpy as np

from shapegym._util.rendering import rendered
from shapegym.errors import InputError
from shapegym.learning.vision.judges import Shot
from shapegym.reward_specs.batch import Array
from shapegym.rollouts import Episode, Task, TimeStep, rollout
from shapegym.rollouts.datasets import load_dataset
from shapegym.rollouts.examples import far_and_wide, find_examples
from shapegym.rollouts.policy import scripted
from shapegym.wrappers.success import reported_success

State = tuple[int, int]  # an episode, and a step of it
OF_EACH, _LEAST_OF_EACH = 20, 12
_EXPLORED_STEPS = 20_000


class Frames:
    """Episodes of a task, whose frames are drawn when they are asked for."""

    def __init__(self, task: Task, env: gym.Env, dataset: str | PathLike[str] | None) -> None:
        self._env, self._drawn = env, dict[State, np.ndarray]()
        if dataset is None:
            found = find_examples(task, env, OF_EACH, OF_EACH)
            self.episodes: list[Episode] = [one.episode for one in found.won + found.random]
            # The small model must also be right where only a trained agent would go.
            further = far_and_wide(env, found, _EXPLORED_STEPS)
        else:
            self.episodes, further = list(load_dataset(dataset).episodes), []
        self._judged = self.episodes[:]  # those whose outcome counts
        self.episodes += further
        self.states = [(n, at) for n, one in enumerate(self.episodes) for at in range(len(one) + 1)]

    def known(self, rng: np.random.Generator) -> tuple[list[State], list[State]]:
        """Equally many solved and unsolved states, each from an episode of its own."""
        solved = [(n, len(one)) for n, one in enumerate(self._judged) if one.success]
        unsolved = []
        for n in rng.permutation(len(self._judged)).tolist():
            one = self.episodes[n]
            steps = [at for at, info in enumerate(one.infos) if at and not reported_success(info)]
            if steps and not one.success:
                unsolved.append((n, steps[-1] if one.terminated else int(rng.choice(steps))))
        if len(unsolved) < _LEAST_OF_EACH:  # in an easy task, take the starts of successes too
            unsolved += [
                (n, 0) for n, at in solved if not reported_success(self.episodes[n].infos[1])
            ]
        if (count := min(len(solved), len(unsolved), OF_EACH)) < _LEAST_OF_EACH:
            raise InputError(
                f"testing a vision model takes {_LEAST_OF_EACH} successful episodes and as many "
                f"failed ones, and there are {len(solved)} and {len(unsolved)}. Say what success "
                "is with --success, or record episodes and give them as --episodes"
            )
        return solved[:count], unsolved[:count]

    def shots(self, states: Sequence[State]) -> list[Shot]:
        """Each state's frame. An episode that holds none is replayed."""
        wanted: dict[int, set[int]] = defaultdict(lambda: {0})
        for n, at in set(states) - self._drawn.keys():
            wanted[n].add(at)
        for n, steps in wanted.items():
            self._draw(n, steps)
        return [Shot(self._drawn[n, at], self._drawn[n, 0]) for n, at in states]

    def _draw(self, number: int, steps: set[int]) -> None:
        episode, env = self.episodes[number], self._env
        if "frame" in episode.infos[0]:
            self._drawn |= {(number, at): episode.infos[at]["frame"] for at in steps}
            return

        def draw(step: TimeStep) -> None:
            if step.number in steps:
                self._drawn[number, step.number] = np.array(rendered(env))

        policy = scripted(env.action_space, episode.actions[: max(steps)])
        again = rollout(env, policy, episode.seed or 0, on_step=draw, keeps_states=False)
        if episode.seed is None or not np.array_equal(again.rewards, episode.rewards[: max(steps)]):
            raise InputError(
                f"episode {number} does not replay from its seed, so its frames cannot be drawn; "
                "record episodes with --frames, and give them as --episodes"
            )


def spread_out(inputs: Array, count: int, rng: np.random.Generator) -> list[int]:
    """Up to ``count`` rows, each drawn by its squared distance from those before it."""
    scores = (inputs - inputs.mean(0)) / np.where(inputs.std(0) > 1e-9, inputs.std(0), 1)
    chosen, distances = [int(rng.integers(len(scores)))], np.full(len(scores), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, np.square(scores - scores[chosen[-1]]).sum(1))
        if not distances.any():
            break
        chosen.append(int(rng.choice(len(scores), p=distances / distances.sum())))
    return chosen
