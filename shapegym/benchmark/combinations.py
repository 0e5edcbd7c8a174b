"""The combinations of reward, algorithm and swept values that a suite asks of one environment."""

import json
from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Any, NamedTuple

from shapegym.benchmark.suite import AlgorithmEntry, Environment, Layer, RewardEntry, Suite
from shapegym.errors import InputError
from shapegym.reward_specs import RewardSpec
from shapegym.reward_specs.schedules import weight_data

_MOST_POINTS = 1000


class Combination(NamedTuple):
    """``reward`` and ``learner`` are the names in reports, with their swept values."""

    reward: str
    learner: str
    algo: str
    spec: RewardSpec
    settings: dict[str, Any]
    swept_settings: list[str]


def learners_of(suite: Suite, env: Environment) -> dict[str, tuple[str, list[Layer]]]:
    """By name, each one's algorithm and the layers that set its training, the weakest first."""
    learners = {}
    for name in env.algorithms or suite.algorithms:
        shared = suite.algorithms.get(name, AlgorithmEntry())
        own = (env.algorithms or {}).get(name, AlgorithmEntry())
        algo = (own.algo or shared.algo or name).strip().lower()
        learners[name] = algo, [suite, shared, env, own]
    return learners


def combinations(
    suite: Suite, env: Environment, name: str, reward: RewardEntry, spec: RewardSpec
) -> Iterator[Combination]:
    """Those of one reward. A swept setting names the learner, unless the reward sweeps it."""
    spec = spec.with_params(reward.params)
    spec.with_params({param: values[0] for param, values in reward.sweep.params.items()})
    for learner, (algo, layers) in learners_of(suite, env).items():
        if reward.algorithms is not None and learner not in reward.algorithms:
            continue
        settings: dict[str, Any] = {}
        swept, params = dict[str, list[Any]](), dict[str, list[Any]]()
        for layer in (*layers, reward):
            own = layer.settings | ({"steps": layer.steps} if layer.steps else {})
            own |= {"curriculum": layer.curriculum} if layer.curriculum is not None else {}
            settings |= own
            swept = {k: v for k, v in swept.items() if k not in own} | layer.sweep.settings
            params |= {k: v for k, v in layer.sweep.params.items() if k in spec.params}
        given = reward.params.keys() - reward.sweep.params.keys()
        params = {param: values for param, values in params.items() if param not in given}
        if (count := prod(map(len, [*swept.values(), *params.values()]))) > _MOST_POINTS:
            raise InputError(f"the sweep has {count:,} points, and the limit is {_MOST_POINTS:,}")
        for numbers, values in product(_points(params), _points(swept)):
            of_reward = {k: v for k, v in values.items() if k in reward.sweep.settings}
            of_learner = {k: v for k, v in values.items() if k not in of_reward}
            names = _label(name, numbers | of_reward), _label(learner, of_learner)
            yield Combination(*names, algo, spec.with_params(numbers), settings | values, [*swept])


def _points(lists: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def _label(name: str, values: Mapping[str, Any]) -> str:
    shown = {key: json.dumps(weight_data(value)).strip('"') for key, value in values.items()}
    return ", ".join([name, *(f"{key}={text.removesuffix('.0')}" for key, text in shown.items())])
