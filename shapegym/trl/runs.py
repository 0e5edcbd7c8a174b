"""Set up the trainers of a run: a supervised warm start, and then reinforcement learning."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import torch

from shapegym._util.cores import usable_cores
from shapegym.errors import InputError, require_extra, suggest
from shapegym.replies import form_for
from shapegym.trl.chat import ENVIRONMENT, Conversation
from shapegym.trl.games import TextGames
from shapegym.trl.multi_turn import Rollouts, arguments_for
from shapegym.trl.player import ModelPlayer
from shapegym.trl.weights import TrainedModel

_WARM_FACTOR, _WARM_BATCH, _UNLABELLED = 3, 2, -100  # the factor is on the learning rate
# A run counts one update for each batch of episodes, and keeps its own files.
_FIXED = (
    *("output_dir", "max_steps", "logging_steps", "logging_strategy", "save_strategy", "seed"),
    *("num_generations", "gradient_accumulation_steps", "steps_per_generation", "num_iterations"),
    *("generation_batch_size", "max_completion_length", "temperature", "learning_rate", "use_cpu"),
    *("scale_rewards", "multi_objective_aggregation", "lr_scheduler_type", "eval_strategy"),
    *("trust_remote_code", "model_init_kwargs", "push_to_hub", "report_to"),
)


@contextmanager
def usual_threads() -> Iterator[None]:
    """Every core, unless this is one of several workers or ``OMP_NUM_THREADS`` says otherwise."""
    before, asked = torch.get_num_threads(), os.environ.get("OMP_NUM_THREADS", "")
    if not multiprocessing.parent_process():
        torch.set_num_threads(int(asked) if asked.isdecimal() and int(asked) else usable_cores())
    try:
        yield
    finally:
        torch.set_num_threads(before)


def check_options(options: Any) -> None:
    """Refuse what is not a setting of ``GRPOConfig``, or is one that a run decides."""
    known = [field.name for field in fields(require_extra("trl", "trl").GRPOConfig)]
    if not isinstance(options, Mapping):
        raise InputError(f"trl_kwargs should be a mapping, not {options!r}")
    for name in options:
        if name not in known:
            raise InputError(f"GRPOConfig has no setting {name!r}. {suggest(name, known)}")
        if name in _FIXED:
            raise InputError(f"a run sets {name!r} itself, so it cannot be in trl_kwargs")


def _arguments(trained: TrainedModel, folder: str, seed: int) -> dict[str, Any]:
    on_cpu = trained.model.device.type == "cpu"
    own = {"output_dir": folder, "seed": seed, "use_cpu": on_cpu, "lr_scheduler_type": "constant"}
    own |= {"bf16": not on_cpu and torch.cuda.is_bf16_supported(), "dataloader_pin_memory": False}
    return own | {"report_to": "none", "save_strategy": "no", "disable_tqdm": True}


def _train(trainer: Any) -> None:
    trainer.remove_callback(require_extra("transformers", "trl").PrinterCallback)
    trainer.train()


def demonstrations(
    games: TextGames,
    player: ModelPlayer,
    seeds: Sequence[int],
    source: str,
    rng: np.random.Generator,
) -> list[Conversation]:
    """Episodes of the ``solver``, or of ``random`` commands, which teach only the form."""
    method = "solver_action" if source == "solver" else "available_commands"
    if not games.envs[0].has_wrapper_attr(method):
        raise InputError(f"a warm start from {source!r} needs the environment's {method}()")
    form, conversations = form_for(games.envs[0].metadata), []

    def script(env: gym.Env) -> str:
        offered = env.get_wrapper_attr(method)()
        return form.replace("COMMAND", offered if source == "solver" else rng.choice(offered))

    for seed in seeds:
        player.reset(seed)
        games.play(player, [seed], script=script)
        conversations.append(player.conversations[0])
    return conversations


def warm_start(trained: TrainedModel, conversations: Sequence[Conversation], seed: int) -> None:
    """One pass of supervised training on the replies."""
    transformers, rows = require_extra("transformers", "trl"), []
    for one in conversations:
        pairs = zip(one.tokens, one.turns, strict=True)
        labels = [_UNLABELLED if turn == ENVIRONMENT else token for token, turn in pairs]
        rows.append({"input_ids": one.tokens, "labels": labels})
    with TemporaryDirectory() as folder:
        own: dict[str, Any] = {"gradient_accumulation_steps": _WARM_BATCH}
        own |= {"per_device_train_batch_size": 1}
        own |= {"learning_rate": _WARM_FACTOR * trained.optimiser.defaults["lr"]}
        own |= {"num_train_epochs": 1, "lr_scheduler_type": "linear"}
        args = transformers.TrainingArguments(**_arguments(trained, folder, seed) | own)
        args._n_gpu = min(args.n_gpu, 1)  # or else it copies the model to every GPU
        _train(transformers.Trainer(trained.model, args, train_dataset=rows))


def reinforce(
    trained: TrainedModel,
    rollouts: Rollouts,
    seeds: Sequence[int],
    estimator: str,
    settings: Mapping[str, Any],
    seed: int,
    after_update: Callable[[Mapping[str, Any]], bool],
) -> None:
    """Train until ``after_update``, which is given TRL's logs, says to stop."""
    from shapegym.trl.trainer import EstimatorTrainer

    class Stop(require_extra("transformers", "trl").TrainerCallback):  # type: ignore[misc]
        def on_log(self, args: Any, state: Any, control: Any, logs: Any, **more: Any) -> None:
            if "reward" in logs and after_update(logs):
                control.should_training_stop = True

    episodes, on_cpu = (
        settings["groups"] * settings["group_size"],
        trained.model.device.type == "cpu",
    )
    with TemporaryDirectory() as folder, patch.dict(os.environ, TRL_EXPERIMENTAL_SILENCE="1"):
        own = _arguments(trained, folder, seed) | {"max_steps": 2**30, "logging_steps": 1}
        own |= {"num_generations": settings["group_size"], "temperature": settings["temperature"]}
        own |= {"max_completion_length": settings["reply_tokens"], "disable_dropout": True}
        own |= {"per_device_train_batch_size": 1, "activation_checkpointing": not on_cpu}
        own |= settings["trl_kwargs"]
        if episodes % (together := own["per_device_train_batch_size"]):
            raise InputError(f"per_device_train_batch_size must divide the {episodes} episodes")
        try:
            args = require_extra("trl", "trl").GRPOConfig(
                **own, gradient_accumulation_steps=episodes // together
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"TRL cannot use these settings: {error}") from None
        args._n_gpu = min(args.n_gpu, 1)
        given = {"processing_class": trained.tokenizer, "optimizers": (trained.optimiser, None)}
        given |= arguments_for(rollouts, seeds) | {"callbacks": [Stop()], "estimator": estimator}
        _train(EstimatorTrainer(trained.model, args=args, **given))
