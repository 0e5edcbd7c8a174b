"""Describe a task, and try a spec on it."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import gymnasium as gym

from shapegym.envs.catalog import TASKS
from shapegym.errors import InputError
from shapegym.reward_specs import (
    EnvInterface,
    RewardEngine,
    RewardSpec,
    SpecLike,
    preset_names,
    resolve_spec,
)
from shapegym.reward_specs.guarantees import guarantee_for
from shapegym.reward_specs.history import History, history_of
from shapegym.reward_specs.judging.permission import judges_of
from shapegym.rollouts.playing import rollout
from shapegym.rollouts.policy import RandomPolicy, TimeStep
from shapegym.rollouts.task import Task
from shapegym.wrappers import ShapeReward
from shapegym.wrappers.mujoco_parts import FIELDS, part_names, part_reader

TRIAL_STEPS = 1000


def describe_task(task: Task) -> dict[str, Any]:
    """The spaces, signals and presets of any environment, as plain data."""
    interface = task.interface
    spaces = interface.team if interface.team and interface.team.is_stacked else interface
    return {
        "id": task.name,
        "description": TASKS[task.name].description if task.family else None,
        "observation_space": str(spaces.observation_space),
        "action_space": str(spaces.action_space),
        "agents": list(map(str, interface.team.names)) if interface.team else None,
        "max_steps": task.lengths.time_limit,
        "signals": [
            {"name": s.name, "type": s.type, "range": f"{s.low:g} to {s.high:g}", "doc": s.doc}
            for s in interface.signals
        ],
        "mujoco": _mujoco_parts(task) if "body" in interface.readable else None,
        "presets": {name: task.resolve(name).to_dict() for name in preset_names(interface.presets)},
    }


def _mujoco_parts(task: Task) -> dict[str, Any]:
    with task.open() as env:
        base: Any = env.unwrapped
        parts = {
            root: {"names": names, "fields": list(FIELDS[root][0]), "doc": FIELDS[root][1]}
            for root, names in part_names(base.model).items()
        }
        return {"dt": float(part_reader(base.model, ("dt",))(base)), "parts": parts}


def check_spec(
    reward: SpecLike, task: Task | None, estimator: str | None = None
) -> tuple[RewardSpec, dict[str, Any]]:
    """The spec and its facts as plain data. With a task, also its rewards under random play.

    The guarantees are those for ``estimator``, or else for a learner with a critic.
    """
    rewards: dict[str, list[float]] = {}
    if task is None:
        if isinstance(reward, str) and reward.isidentifier() and not Path(reward).exists():
            raise InputError(f"{reward!r} is not a file; to check a preset, name its environment")
        spec = resolve_spec(reward)
        history = {name: _history_without_environment(spec, name) for name in spec.terms}
    else:
        spec = task.resolve(reward)
        with (task.view_for(spec) if estimator else task).open() as plain:
            env = ShapeReward(plain, spec)
            history, rewards = env.engine.history, _random_rewards(env)
    terms = {
        name: {
            "kind": term.kind,
            "keeps_optimal_policy": spec.guarantee(name)[0] and not estimator,
            "state": history[name].state,
            "learns": history[name].learns,
        }
        | ({"guarantee": guarantee_for(spec, name, estimator)} if estimator else {})
        for name, term in spec.terms.items()
    }
    return spec, {
        "spec": spec.to_dict(),
        "keeps_optimal_policy": spec.keeps_optimal_policy and not (estimator and spec.terms),
        "terms": terms,
        "pay": {k: {"min": min(v), "mean": fmean(v), "max": max(v)} for k, v in rewards.items()},
    }


def _history_without_environment(spec: RewardSpec, name: str) -> History:
    """Kinds that need the spaces, a file or a model go by their declaration."""
    term, alone = spec.terms[name], {name: spec.terms[name]}
    declared = history_of(term)
    needs_more = any(
        not t.is_shipped() or t.opens_files or t.kind == "machine" for t in term.walk()
    )
    if needs_more or declared.learns or declared.state == "unbounded" or any(judges_of(alone)):
        return declared
    unknown = replace(EnvInterface(gym.Space(), gym.Space()), is_unknown=True)
    return RewardEngine(
        spec.model_copy(update={"terms": alone, "state": None, "metrics": {}}), unknown
    ).history[name]


def _random_rewards(env: ShapeReward) -> dict[str, list[float]]:
    rewards, policy = defaultdict[str, list[float]](list), RandomPolicy(env.action_space)

    def note(step: TimeStep) -> None:
        for name, value in step.info["reward_terms"].items() if step.number else ():
            rewards[name].append(value)

    seed = 0
    while left := TRIAL_STEPS - len(rewards["task"]):
        rollout(env, policy, seed, max_steps=left, on_step=note, keeps_states=False)
        seed += 1
    return rewards
