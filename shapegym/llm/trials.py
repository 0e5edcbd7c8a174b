"""Train a design's rewards: against each other under a bandit, and the winner on fresh seeds."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from shapegym.agents import Run, RunRequest, TrainingJob
from shapegym.agents.slices import TrainingSlice
from shapegym.errors import InputError, SpecError
from shapegym.experiments import Experiment, Runner
from shapegym.experiments.folder import SOURCE_CODE
from shapegym.llm.bandit import Bandit
from shapegym.llm.outcome import Confirmation, Score
from shapegym.reward_specs import RewardSpec
from shapegym.rollouts import Task

Say = Callable[[str], None]
Specs = Mapping[str, dict[str, Any]]
Curve = dict[str, Any]  # steps, scores, and whether those are success rates
SPARSE, SLICES = "sparse", 4
_SLICES_AN_ARM, _GRID = 2.25, 33
_FIRST_FRESH_SEED = 1000  # past the design's own


class Trials:
    """Every slice of training is a step of the record, so none is done twice."""

    def __init__(self, task: Task, experiment: Experiment, runner: Runner, say: Say) -> None:
        self._task, self._experiment, self._runner, self._say = task, experiment, runner, say
        self._asked = experiment.record["request"]
        self._steps: int = self._asked["settings"]["steps"]
        self._slices: dict[str, list[Curve]] = {}  # each arm's curve after each of its slices
        self._seeds: dict[str, int] = {}  # of each arm
        self._any_success = False
        self.failures: dict[str, str] = {}

    def _request(self, spec: Any, seed: int, **settings: Any) -> RunRequest:
        options = (seed, self._asked["settings"] | settings, self._asked.get(SOURCE_CODE, {}))
        return RunRequest(self._task, RewardSpec.from_dict(spec), "ppo", *options)

    def _slice(self, name: str, spec: Any, past: int) -> TrainingJob:
        size = math.ceil(self._steps / SLICES)
        request = self._request(spec, self._seeds[name], checkpoint_steps=size)
        return TrainingSlice(request, self._experiment.folder / "runs" / name, past)

    def run_of(self, name: str, spec: Any) -> Run:
        """The run of a reward that was trained in full."""
        return self._runner.result(self._slice(name, spec, self._steps))

    def _curves(self, jobs: Mapping[str, TrainingJob]) -> list[Curve | str]:
        """By each step's name in the record: its curve, or what stopped its training."""
        missing = [key for key in jobs if key not in self._experiment.steps]
        for number, run in self._runner.run([jobs[key] for key in missing]):
            if not isinstance(run, Run | SpecError | ValueError):  # not the spec's fault
                raise run
            self._experiment.put({missing[number]: _curve(run)})
        found = [self._experiment.steps[key] for key in jobs]
        self._any_success |= any(isinstance(one, dict) and one["is_success"] for one in found)
        return found

    def _advance(self, specs: Specs) -> None:
        """Train each for one more slice."""
        jobs = {
            f"slice {len(self._slices.setdefault(name, [])) + 1} of {name}": self._slice(
                name, spec, self._trained(name)
            )
            for name, spec in specs.items()
        }
        for name, curve in zip(specs, self._curves(jobs), strict=True):
            if isinstance(curve, str):
                self.failures[name] = curve
            else:
                self._slices[name].append(curve)

    def _trained(self, name: str) -> int:
        return self._slices[name][-1]["steps"][-1] if self._slices.get(name) else 0

    def is_complete(self, name: str) -> bool:
        """Whether it was trained in full."""
        return self._trained(name) >= self._steps

    def _scores(self, curve: Curve) -> np.ndarray:
        """Some environments report success only when it happens, so no report counts as failure."""
        is_silent = self._any_success and not curve["is_success"]
        return np.zeros(len(curve["scores"])) if is_silent else np.array(curve["scores"])

    def _mean(self, curve: Curve, steps: int) -> float:
        """Over the first ``steps`` steps. Past its end, a curve stays at its last score."""
        grid = np.linspace(0, steps, _GRID)
        return float(np.interp(grid, curve["steps"], self._scores(curve)).mean())

    def score(self, name: str, steps: int | None = None) -> Score:
        """Its score over its training so far, up to ``steps`` steps."""
        curve, steps = self._slices[name][-1], min(self._trained(name), steps or self._steps)
        at = curve["steps"][-1] if steps >= self._steps else steps
        final = float(np.interp(at, curve["steps"], self._scores(curve)))
        return Score(steps, self._mean(curve, steps), final, self._any_success)

    def lead(self, name: str, other: str) -> float:
        """Its mean score less the other's, over the steps that both were trained for."""
        steps = min(self.score(name).steps, self.score(other).steps)
        return self.score(name, steps).mean - self.score(other, steps).mean

    def _slice_scores(self, names: Specs) -> dict[str, list[float]]:
        found = {n: [self._scores(curve)[-1] for curve in self._slices[n]] for n in names}
        seen = [one for own in self._slices.values() if own for one in own[-1]["scores"]]
        low, span = (0, 1) if self._any_success or not seen else (min(seen), np.ptp(seen) or 1)
        return {name: [(one - low) / span for one in own] for name, own in found.items()}

    def race(self, specs: Specs, seeds_on: int = 0) -> str | None:
        """Share a budget among them, finish the leader, and name the best that is complete.

        They train on the design's seed plus ``seeds_on``.
        """
        self._seeds |= dict.fromkeys(specs, (self._asked["seed"] + seeds_on) % 2**32)
        if not specs:
            return None
        self._say(f"Training {', '.join(specs)}")
        bandit, left = Bandit(specs), math.floor(_SLICES_AN_ARM * len(specs))
        wave = list(specs)
        while wave:
            self._advance({name: specs[name] for name in wave})
            bandit.update(self._slice_scores(specs), wave)
            left -= len(wave)
            live = [n for n in specs if not (n in self.failures or self.is_complete(n))]
            # Several at once, for the workers; how many must not depend on the machine.
            wave = bandit.pick(live, min(left, math.ceil(len(specs) / 3)))
        while standing := [name for name in specs if name not in self.failures]:
            leader = max(standing, key=lambda n: self._mean(self._slices[n][-1], self._steps))
            if self.is_complete(leader):
                return leader
            while not (leader in self.failures or self.is_complete(leader)):
                self._advance({leader: specs[leader]})
            if complete := [name for name in standing if self.is_complete(name)]:
                return max(complete, key=lambda name: self.score(name).mean)
        return None

    def confirm(self, name: str, spec: Any, sparse: Any, count: int) -> Confirmation:
        """Both rewards on seeds, and on held-out episodes, that had no part in the choice."""
        first = (self._asked["seed"] + _FIRST_FRESH_SEED) % 2**31
        seeds, settings = list(range(first, first + count)), self._asked["settings"]
        skipped = settings.get("eval_skip", 0) + settings["eval_episodes"]
        self._say(f"Confirming {name} against the sparse reward on {count} fresh seeds")
        jobs = {
            f"{key} on seed {seed}": TrainingJob(
                self._request(reward, seed, eval_skip=skipped),
                self._experiment.folder / "runs" / f"{key}-seed{seed}",
            )
            for key, reward in ((name, spec), (SPARSE, sparse))
            for seed in seeds
        }
        means = []
        for key, curve in zip(jobs, self._curves(jobs), strict=True):
            if isinstance(curve, str):
                raise InputError(f"with {key}, {curve}")
            means.append(self._mean(curve, self._steps))
        return Confirmation.of(seeds, means[:count], means[count:])


def _curve(run: Run | Exception) -> Curve | str:
    if isinstance(run, Exception):
        return f"training failed: {run}"
    return {"steps": list(run.curve), "scores": run.scores(), "is_success": run.reports_success}
