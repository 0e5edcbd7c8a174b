"""Give TRL's ``GRPOTrainer`` a task and a spec."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from shapegym.errors import InputError, require_extra
from shapegym.reward_specs import SpecLike
from shapegym.rollouts import Episode, Task
from shapegym.rollouts.task import EnvLike
from shapegym.trl.chat import ENVIRONMENT, ChatFormat
from shapegym.trl.games import TextGames
from shapegym.trl.one_turn import TermReward
from shapegym.trl.player import ModelPlayer, instruction_for, text_of
from shapegym.trl.sampling import Sampling

PLAYED = "shapegym_episode"  # the column in which a rollout reaches the reward functions
LEVELS = 2048
_PROMPT = "seed "


class Rollouts:
    """TRL's ``rollout_func``. ``episodes`` are the latest that it played."""

    def __init__(self, games: TextGames, instruction: str | None = None) -> None:
        self.games, self.episodes = games, list[Episode]()
        self._instruction = instruction or instruction_for(games.envs[0].metadata)

    def __call__(self, prompts: Sequence[str], trainer: Any) -> dict[str, Any]:
        import torch
        from trl.models import unwrap_model_for_generation

        args, engine = trainer.args, self.games.engine
        _check(args)
        chat = ChatFormat(
            trainer.processing_class, self._instruction, **args.chat_template_kwargs or {}
        )
        sampling = Sampling(
            args.max_completion_length, args.temperature, args.top_p, args.top_k or 0
        )
        was_frozen, engine.frozen = engine.frozen, not trainer.model.training
        with (
            unwrap_model_for_generation(trainer.model_wrapped, trainer.accelerator) as model,
            trainer.accelerator.autocast(),
        ):
            player = ModelPlayer(model, chat, sampling, engine.uses)
            player.reset(int(torch.randint(2**31, ())))  # TRL seeds torch, and restores it
            self.episodes = self.games.play(player, list(map(_seed_in, prompts)))
        engine.frozen = was_frozen
        columns: dict[str, Any] = {
            name: [] for name in ("prompt_ids", "completion_ids", "env_mask")
        }
        columns |= {"logprobs": None, PLAYED: []}
        for slot, episode in enumerate(self.episodes):
            start = (conversation := player.conversations[slot]).prompt_length
            turns = conversation.turns[start:]
            columns["prompt_ids"].append(conversation.tokens[:start])
            columns["completion_ids"].append(conversation.tokens[start:])
            columns["env_mask"].append([int(turn != ENVIRONMENT) for turn in turns])
            seen = list(map(text_of, episode.observations[:-1]))
            played = {"terms": episode.term_rewards(), "observations": seen, "turns": turns}
            columns[PLAYED].append(played | {"success": episode.success})
        return columns


def _check(args: Any) -> None:
    if args.use_vllm:
        raise InputError("these rollouts sample from the model in training; set use_vllm=False")
    if not args.max_completion_length:
        raise InputError("set max_completion_length, which is the most tokens of one reply")
    if args.multi_objective_aggregation == "normalize_then_sum" and not args.reward_weights:
        advice = "EstimatorTrainer(estimator='gdpo') keeps them"
        warnings.warn(f"normalize_then_sum erases the spec's weights; {advice}", stacklevel=2)


def _seed_in(prompt: Any) -> int:
    if not (isinstance(prompt, str) and prompt.removeprefix(_PROMPT).isdecimal()):
        raise InputError(f"a prompt for these rollouts is like '{_PROMPT}12', not {prompt!r:.80}")
    return int(prompt.removeprefix(_PROMPT))


def _dataset(seeds: Sequence[int]) -> Any:
    prompts = [f"{_PROMPT}{seed}" for seed in seeds]
    return require_extra("datasets", "trl").Dataset.from_dict({"prompt": prompts})


def _total_of(name: str) -> Callable[..., list[float]]:
    def totals(log_metric: Any = None, **columns: Any) -> list[float]:
        played = columns[PLAYED]
        if name == "task" and log_metric:
            log_metric("success_rate", np.mean([bool(one["success"]) for one in played]).item())
            log_metric("turns", np.mean([len(one["observations"]) for one in played]).item())
        return [float(sum(one["terms"][name])) for one in played]

    return totals


def arguments_for(rollouts: Rollouts, seeds: Sequence[int]) -> dict[str, Any]:
    """Those of a trainer that plays these levels."""
    engine = rollouts.games.engine
    funcs = [TermReward(name, _total_of(name), engine) for name in ("task", *engine.spec.terms)]
    return {"train_dataset": _dataset(seeds), "reward_funcs": funcs, "rollout_func": rollouts}


def grpo_arguments(
    env: EnvLike,
    reward: SpecLike = "sparse",
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    success: str | None = None,
    levels: int = LEVELS,
    held_out: int = 0,
    instruction: str | None = None,
) -> dict[str, Any]:
    """The ``train_dataset``, ``reward_funcs`` and ``rollout_func`` of a ``GRPOTrainer``.

    Each group plays one of ``levels`` training levels. ``held_out`` adds an ``eval_dataset`` of so
    many others. ``instruction`` replaces the system message. The config's
    ``max_completion_length`` bounds each reply, and the model's context bounds the episode.
    """
    require_extra("trl", "trl")
    task = Task.of(env, env_kwargs, success).as_text()
    rollouts = Rollouts(TextGames(task, task.resolve(reward)), instruction)
    scored = {"eval_dataset": _dataset(task.held_out_seeds(held_out))} if held_out else {}
    return arguments_for(rollouts, task.training_seeds(levels)) | scored
