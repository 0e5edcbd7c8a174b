"""A language model as a learner. TRL trains it, and this makes the training an ordinary run."""

from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch

from shapegym._util.validation import number_between, one_of, positive_int, whole_between
from shapegym.agents.episodic import EpisodicSteps
from shapegym.agents.learner import Learner, TrainingHooks
from shapegym.credit import ESTIMATORS
from shapegym.errors import InputError
from shapegym.model_clients.pretrained import pretrained_device
from shapegym.rollouts import Evaluation, Task
from shapegym.rollouts.evaluation import mean_of, score_of
from shapegym.trl import runs
from shapegym.trl.chat import ChatFormat
from shapegym.trl.games import TextGames
from shapegym.trl.multi_turn import LEVELS, Rollouts
from shapegym.trl.player import ModelPlayer, instruction_for
from shapegym.trl.sampling import Sampling
from shapegym.trl.weights import TrainedModel


class LanguageLearner(Learner):
    """A step is one reply."""

    estimator: ClassVar[str]
    defaults: ClassVar = {
        **{"model": None, "lora_rank": 16, "learning_rate": 3e-4, "group_size": 8, "groups": 2},
        **{"reply_tokens": 256, "temperature": 1.0, "instruction": None, "trl_kwargs": {}},
        **{"warm_start": 0, "warm_start_from": "random", "steps": 4000, "checkpoint_steps": 1000},
        **{"eval_episodes": 50, "eval_points": 4, "eval_deterministic": False},
    }
    search_space: ClassVar = {"learning_rate": {"factor": 3}}

    @classmethod
    def optional_settings(cls) -> Collection[str]:
        return tuple(cls.defaults.keys() - {"steps"})

    @classmethod
    def most_at_once(cls) -> int | None:
        """One run takes gigabytes, and can use every core."""
        return max(torch.cuda.device_count(), 1)

    @classmethod
    def task_for(cls, task: Task) -> Task:
        return task.as_text()

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        settings, self.device = self.settings, pretrained_device(self._terms_device)
        _check(settings)
        self._games = self.enter_context(
            TextGames(self.task, self.spec, self.seed or 0, self._terms_device)
        )
        self.engine = self._games.engine
        self._instruction = settings["instruction"] or instruction_for(self._games.envs[0].metadata)
        given = (settings["model"], settings["lora_rank"], settings["learning_rate"])
        self._trained = TrainedModel(*given, self.seed or 0, self.device)
        self._score: Evaluation | None = None  # of the weights as they are

    def learn(self, steps: int, hooks: TrainingHooks) -> None:
        settings, rng = self.settings, np.random.default_rng([self.seed or 0, self.steps])
        seeds = rng.permutation(self.task.training_seeds(LEVELS)).tolist()
        with runs.usual_threads():
            if settings["warm_start"] and not self.steps:
                chosen = rng.choice(seeds, settings["warm_start"]).tolist()
                examples = (self._scoring, self.policy(), chosen, settings["warm_start_from"], rng)
                runs.warm_start(self._trained, runs.demonstrations(*examples), self.seed or 0)
            counted, rollouts = (
                EpisodicSteps(self, steps, hooks),
                Rollouts(self._games, self._instruction),
            )

            def after_update(logs: Mapping[str, Any]) -> bool:
                self._score = None
                for name, value in logs.items():
                    if isinstance(value, int | float):
                        hooks.logger.record(_logged_as(name), value)
                counted.add(sum(map(len, rollouts.episodes)))
                return counted.is_done

            seed = int(rng.integers(2**31))
            runs.reinforce(
                self._trained, rollouts, seeds, self.estimator, settings, seed, after_update
            )

    def policy(self) -> ModelPlayer:
        settings, options = self.settings, self.settings["trl_kwargs"].get("chat_template_kwargs")
        temperature = 0.0 if settings["eval_deterministic"] else settings["temperature"]
        chat = ChatFormat(self._trained.tokenizer, self._instruction, **options or {})
        sampling = Sampling(settings["reply_tokens"], temperature)
        return ModelPlayer(self._trained.model, chat, sampling, self.engine.uses)

    @cached_property
    def _scoring(self) -> TextGames:
        games = TextGames(self.task, self.spec.without_terminate(), 0, self._terms_device)
        games.engine.frozen = True
        return self.enter_context(games)

    def evaluate(self) -> Evaluation:
        if self._score is None:
            settings, player, played = self.settings, self.policy(), []
            skipped, together = (
                settings.get("eval_skip", 0),
                settings["groups"] * settings["group_size"],
            )
            seeds = self.task.held_out_seeds(skipped + settings["eval_episodes"])[skipped:]
            self._scoring.engine.load_state_dict(self.engine.state_dict())
            with runs.usual_threads():
                for first in range(0, len(seeds), together):
                    player.reset(first)
                    some = seeds[first : first + together]
                    played += self._scoring.play(player, some, settings["eval_max_steps"])
            self._score = mean_of(list(map(score_of, played)))
        return self._score

    def files(self) -> dict[str, bytes]:
        return self._trained.files()

    def load(self, folder: Path) -> None:
        self._trained.load(folder)

    def checkpoint(self) -> dict[str, Any]:
        return self._trained.checkpoint()

    def restore(self, arrays: Mapping[str, np.ndarray], steps: int) -> None:
        self._trained.restore(arrays)
        self.steps = steps


def _check(settings: Mapping[str, Any]) -> None:
    if not (isinstance(settings["model"], str) and settings["model"].strip()):
        raise InputError(f"model is a Hugging Face name or a folder, not {settings['model']!r}")
    if not isinstance(settings["instruction"], str | None):
        raise InputError(f"instruction should be text, not {settings['instruction']!r}")
    for name in ("groups", "reply_tokens"):
        positive_int(name, settings[name])
    for name, least in (("group_size", 2), ("lora_rank", 0), ("warm_start", 0)):
        whole_between(name, settings[name], least, 2**20)
    number_between("temperature", settings["temperature"], 1e-3, 100)
    number_between("learning_rate", settings["learning_rate"], 0, 1)
    one_of("warm_start_from", settings["warm_start_from"], ("random", "solver"))
    runs.check_options(settings["trl_kwargs"])


def _logged_as(name: str) -> str:
    """TRL's name for a value, as the other learners log it."""
    kind, *parts = name.split("/")
    if kind == "rewards" and parts[-1] == "mean":
        return f"terms/{parts[0]}"
    return {"reward": "rollout/shaped_return", "success_rate": "rollout/success_rate"}.get(
        name, f"trl/{name}"
    )


LANGUAGE_LEARNERS: dict[str, type[Learner]] = {}
for _estimator in ESTIMATORS:
    _name = f"{_estimator.upper()}LanguageLearner"
    _traits = {"estimator": _estimator, "__module__": __name__}
    globals()[_name] = LANGUAGE_LEARNERS[_estimator] = type(_name, (LanguageLearner,), _traits)
