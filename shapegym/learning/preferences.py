"""Learn a reward from preferences, while a policy trains on it and supplies new clips."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.logger import Logger

from shapegym._util.outputs import write_output
from shapegym._util.validation import positive_int
from shapegym.agents import RunRequest
from shapegym.agents.policies import as_policy
from shapegym.agents.sb3_learner import MODEL as SB3_MODEL
from shapegym.agents.training import lean_torch
from shapegym.errors import InputError
from shapegym.experiments import Experiment
from shapegym.experiments.folder import SOURCE_CODE
from shapegym.experiments.formats import PREFERENCES
from shapegym.learning import bradley_terry
from shapegym.learning.demonstrations import chosen_inputs
from shapegym.learning.episodes import Features, play
from shapegym.learning.exploit_queries import Pair, exploit_queries
from shapegym.learning.export import MODEL, SPEC, export
from shapegym.learning.labels import Clip, Label, LabelFile
from shapegym.learning.teachers import Stopped, Teacher
from shapegym.reward_specs import EnvInterface, RewardSpec
from shapegym.reward_specs.fitted import RewardModel
from shapegym.rollouts import Policy, RandomPolicy
from shapegym.rollouts.evaluation import Evaluation, Evaluator
from shapegym.rollouts.task import EnvLike

LABELS, POLICY = "labels.jsonl", "policy.zip"
_CLIPS_A_LABEL, _PAIRS_A_LABEL, _CLIPS_AN_EPISODE = 3, 5, 12
_SHARE_FOR_EXPLOITS, _LABELS_AN_EXPLOIT, _PESSIMISM = 0.2, 10, 1.0


@dataclass(frozen=True)
class Preferences:
    """The outcome of :func:`learn_preferences`."""

    folder: Path
    labels: int
    finished: bool  # false if the teacher stopped early
    spec: RewardSpec | None
    score: Evaluation | None  # of the policy that supplied the clips
    verdict: str | None = None  # of the last audit, if there were labels to spare for one


def learn_preferences(
    env_id: EnvLike,
    teacher: Teacher,
    *,
    out: str | PathLike[str],
    labels: int = 500,
    rounds: int = 10,
    clip: int = 10,
    audits: bool = True,
    over: Sequence[str] | None = None,
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    success: str | None = None,
    say: Callable[[str], None] | None = None,
) -> Preferences:
    """Each round asks about the pairs that the ensemble disputes most, refits, and trains PPO.

    With ``audits``, a fifth of ``labels`` is kept for the exploits that the audit then finds, until
    it finds none. Turn that off for a teacher who wants something other than the task.
    Neither the model nor the policy sees the task reward. By default the model's inputs are each
    signal and its change. Called again on the same folder, this keeps every label and asks for the
    rest, from the same teacher or another.
    """
    rounds = min(positive_int("rounds", rounds), positive_int("labels", labels))
    given: dict[str, Any] = {"settings": settings, "env_kwargs": env_kwargs, "success": success}
    request = RunRequest.create(env_id, steps=steps, seed=seed, **given)
    drawn: dict[str, Any] = {"render_mode": "rgb_array"} if teacher.needs_frames else {}
    with request.task.open(numeric=True, **drawn) as env, lean_torch():
        interface = EnvInterface.of(env)
        inputs = chosen_inputs(interface, over)
        if inputs and not over:
            inputs += _changes(inputs)
        features, folder = Features(interface, inputs), Path(out)
        asked = {
            "env": request.env_id,
            "env_kwargs": request.env_kwargs,
            "over": inputs,
            "clip": clip,
        }
        asked |= {SOURCE_CODE: request.source_code} if request.source_code else {}
        positive_int("clip", clip)
        with Experiment.open(folder, PREFERENCES, asked) as experiment:
            experiment.require_unedited(SPEC, MODEL, POLICY)
            with closing(_Loop(request, env, teacher, features, inputs, folder, clip)) as loop:
                result = loop.run(labels, rounds, audits, say)
            if result.score:
                experiment.finish(
                    {
                        "labels": result.labels,
                        "score": vars(result.score),
                        "verdict": result.verdict,
                    }
                )
    return result


def _changes(inputs: Sequence[str]) -> list[str]:
    return [f"{name} - prev({name})" for name in inputs]


def has_changes(inputs: list[str] | None) -> bool:
    """Whether the second half of the inputs is the change in the first, as it is by default."""
    half = len(inputs or ()) // 2
    return inputs is not None and inputs[half:] == _changes(inputs[:half])


class _Loop:
    def __init__(
        self,
        request: RunRequest,
        env: gym.Env,
        teacher: Teacher,
        features: Features,
        inputs: list[str] | None,
        folder: Path,
        clip: int,
    ) -> None:
        self._request, self._env, self._teacher, self._features = request, env, teacher, features
        self._inputs, self._folder, self._clip = inputs, folder, clip
        self.file = LabelFile(folder / LABELS)
        self.model: RewardModel | None = None
        self._spec: RewardSpec
        self.learner: Any = None

    def run(
        self, labels: int, rounds: int, audits: bool, say: Callable[[str], None] | None
    ) -> Preferences:
        """Run every round, or until the teacher stops."""
        exploits = audits * int(_SHARE_FOR_EXPLOITS * labels) // _LABELS_AN_EXPLOIT
        in_rounds, verdict = labels - exploits * _LABELS_AN_EXPLOIT, None
        try:
            for number in range(1, rounds + 1):
                self.ask(number, in_rounds * number // rounds)
                self.refit()
                self.train(self._request.settings["steps"] // rounds)
                if say:
                    say(f"Round {number} of {rounds}: {len(self.file.labels)} labels")
            if exploits and self.model:
                verdict = self.correct(rounds + 1, labels, say)
        except Stopped:
            self.refit()
            spec = self._spec if self.model else None
            return Preferences(self._folder, len(self.file.labels), False, spec, None)
        if self.learner is None:
            raise InputError("the teacher skipped every pair, so there is nothing to learn from")
        write_output(self._folder / POLICY, self.learner.files()[SB3_MODEL])
        count = len(self.file.labels)
        return Preferences(self._folder, count, True, self._spec, self._score(), verdict)

    def _score(self) -> Evaluation:
        settings = self._request.settings
        with Evaluator(self._request.task, self._spec, settings["eval_episodes"]) as evaluator:
            return evaluator(self.learner.policy(), settings["eval_max_steps"])

    def _clips(self, count: int, rng: np.random.Generator) -> list[Clip]:
        player: Policy = RandomPolicy(self._env.action_space)
        if self.learner:
            player = as_policy(self.learner.model.policy, self._env)
        clips: list[Clip] = []
        while len(clips) < count:
            longest = min(
                self._request.settings["eval_max_steps"], 4 * _CLIPS_AN_EPISODE * self._clip
            )
            episode: Any = play(self._env, player, int(rng.integers(2**30)), longest)
            inputs = self._features(episode)
            # A clip may run past a termination, after which rewards are 0, but not a truncation.
            room = max(len(episode) - (0 if episode.terminated else self._clip - 1), 1)
            wanted = min(_CLIPS_AN_EPISODE, 1 + 2 * len(episode) // self._clip, room)
            for start in rng.choice(room, wanted, replace=False).tolist():
                stop = min(start + self._clip, len(episode))
                clips.append(Clip(episode, start, stop, inputs[start:stop]))
        return clips

    def ask(self, number: int, total: int) -> None:
        """Bring the labels up to ``total``."""
        if (wanted := total - len(self.file.labels)) <= 0:
            return
        rng = np.random.default_rng([self._request.seed, len(self.file.labels)])
        clips = self._clips(max(_CLIPS_A_LABEL * wanted, 2), rng)
        picks = (rng.choice(len(clips), 2, replace=False) for _ in range(_PAIRS_A_LABEL * wanted))
        pairs = [(clips[first], clips[second]) for first, second in picks]
        order = bradley_terry.most_disputed(self.model, pairs) if self.model else range(wanted)
        self._label([pairs[n] for n in order[:wanted]], clips, number, rng)

    def correct(self, number: int, total: int, say: Callable[[str], None] | None) -> str:
        """Ask about the audit's exploits until it finds none, or there are ``total`` labels."""
        while True:
            rng = np.random.default_rng([self._request.seed, len(self.file.labels)])
            wanted = max(min(_LABELS_AN_EXPLOIT, total - len(self.file.labels)), 0)
            given = (self._request.task, self._env, self._spec, self._features, self._clip)
            verdict, pairs = exploit_queries(*given, wanted, rng)
            if say:
                say(f"Audit after {len(self.file.labels)} labels: {verdict.replace('_', ' ')}")
            if not pairs:
                return verdict
            self._label(pairs, [clip for pair in pairs for clip in pair], number, rng)
            self.refit()

    def _label(
        self, pairs: Sequence[Pair], clips: Sequence[Clip], number: int, rng: np.random.Generator
    ) -> None:
        self._teacher.begin(self._env, clips)
        try:
            for pair in pairs:
                answer = self._teacher.prefers(*pair, rng)
                self.file.add(Label.of(answer, self._teacher.source, number, pair))
        finally:
            self._teacher.end()

    def refit(self) -> None:
        """Fit a new model to all the labels, and write the model and its spec."""
        labels = [one for one in self.file.labels if one.first is not None]
        if not labels or (self.model and self.model.about["labels"] == len(labels)):
            return
        sources = sorted({label.source for label in labels})
        about = {"env": self._request.env_id, "labels": len(labels), "sources": sources}
        arrays = bradley_terry.fit(labels, self._request.seed, has_changes(self._inputs))
        self.model = RewardModel("preferences", self._inputs, arrays, about=about)
        description = f"A reward learned from {len(labels)} preferences ({'; '.join(sources)})."
        self._spec = export(
            self.model, self._folder, description, task_weight=0, term={"pessimism": _PESSIMISM}
        )

    def train(self, steps: int) -> None:
        """Continue training the policy, on the newest model."""
        if self.model is None:
            return
        if self.learner is None:
            self.learner = self._request.with_spec(self._spec).learner()
            self.learner.model.set_logger(Logger(None, []))
        self.learner.engine.bound_terms["preferences"].model = self.model
        self.learner.model.learn(steps, reset_num_timesteps=False)

    def close(self) -> None:
        """Close the training environments."""
        if self.learner is not None:
            self.learner.close()
