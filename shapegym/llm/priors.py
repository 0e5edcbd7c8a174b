"""Have a model write a rough controller, as the prior of an action mask (CAMEL)."""

import warnings
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from shapegym._util.validation import positive_int
from shapegym.envs.catalog import TASKS
from shapegym.errors import InputError, ModelError, ModelUnavailable
from shapegym.llm.briefing import task_in_words
from shapegym.llm.forms import refuse_foreign
from shapegym.model_clients import LanguageModel, Question
from shapegym.model_clients.backend import list_of, object_of
from shapegym.model_clients.prompts import as_data, chat
from shapegym.model_clients.server import ServerBackend
from shapegym.reward_specs.batch import SingleBatch
from shapegym.reward_specs.interface import numeric_leaves
from shapegym.reward_specs.reading import label
from shapegym.rollouts import Policy, RandomPolicy, Task, TimeStep, rollout
from shapegym.rollouts.priors import Prior
from shapegym.rollouts.quantities import declared_numbers
from shapegym.rollouts.readings import StateReader
from shapegym.rollouts.source_text import summary_of
from shapegym.rollouts.task import EnvLike
from shapegym.signals import Signal

_EPISODES, _LONGEST, _LONGEST_VECTOR, _MOST_RULES = 10, 1000, 24, 3
_FORMS = {
    "free": "Give 'expression': one NumPy-style expression over these names, for the action.",
    "gains": "For each number of the action, name the quantity that it follows, and its sign.",
    "rules": "Give rules: if a quantity is above or below its usual value, take an action.",
}


@dataclass(frozen=True)
class PriorProposal:
    """How an expression plays by itself on training levels. With none, it is random play."""

    expression: str | None
    success_rate: float
    task_return: float


class _Playing(Policy):
    def __init__(self, prior: Prior) -> None:
        self._prior = prior

    def reset(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def act(self, step: TimeStep) -> Any:
        return self._prior.actions(SingleBatch(step.obs, step.info), self._rng)[0]


def _played(task: Task, env: gym.Env, expression: str | None) -> PriorProposal:
    prior = expression and Prior(expression, task.interface)
    policy = _Playing(prior) if prior else RandomPolicy(env.action_space)
    played = [rollout(env, policy, s, max_steps=_LONGEST) for s in task.training_seeds(_EPISODES)]
    rate, total = np.mean([(bool(one.success), sum(one.rewards)) for one in played], axis=0)
    return PriorProposal(expression, float(rate), float(total))


def _quantities(task: Task) -> list[Signal]:
    """The signals, the observation's numbers, and the offsets between its vectors of one size."""
    leaves = numeric_leaves(task.interface.observation_space)
    shapes: Any = {label(("obs", *path)): space.shape for path, space in leaves}
    sizes = {k: s[0] for k, s in shapes.items() if len(s) == 1 and s[0] <= _LONGEST_VECTOR}
    names = [name for name, shape in shapes.items() if not shape]
    for one, other in (pair for pair in combinations(sizes, 2) if sizes[pair[0]] == sizes[pair[1]]):
        names += [f"({other} - {one})[{number}]" for number in range(sizes[one])]
    names += [f"{name}[{number}]" for name, size in sizes.items() for number in range(size)]
    return [*declared_numbers(task.interface), *(Signal(name, "") for name in names)]


def _schema(form: str, names: list[str], space: Any) -> dict[str, Any]:
    def among(*options: Any) -> dict[str, Any]:
        return {"enum": list(options)}

    if form == "gains":
        entry = object_of(quantity=among(*names), sign=among("same", "opposite"))
        return object_of(action=list_of(entry, space.low.size, space.low.size))
    if form == "rules":
        actions = among(*range(space.start, space.start + space.n))
        rule = object_of(quantity=among(*names), side=among("above", "below"), action=actions)
        return object_of(rules=list_of(rule, _MOST_RULES))
    return object_of(expression={"type": "string"})


def _expression(form: str, reply: Any, usual: dict[str, np.ndarray], space: Any) -> str:
    """The model chooses the structure. The numbers come from each quantity under random play."""
    if form == "free":
        return str(reply["expression"])
    if form == "gains":
        entries = []
        for one, reach in zip(reply["action"], (space.high - space.low).ravel() / 2, strict=True):
            gain = reach / (usual[one["quantity"]].std() or 1) * (-1) ** (one["sign"] != "same")
            entries.append(f"{2 * gain:.3g} * {one['quantity']}")
        return f"[{', '.join(entries)}]"
    flags = [["False"] for _ in range(space.n)]
    for rule in reply["rules"]:
        values = usual[rule["quantity"]]
        middle = 0.0 if values.min() < 0 < values.max() else (values.min() + values.max()) / 2
        sign = ">" if rule["side"] == "above" else "<"
        flags[rule["action"] - space.start].append(f"{rule['quantity']} {sign} {middle:.3g}")
    return f"[{', '.join(' or '.join(one[1:] or one) for one in flags)}]"


def propose_prior(
    env_id: EnvLike, goal: str | None, model: LanguageModel, samples: int = 8
) -> list[PriorProposal]:
    """The model's usable priors and random play, the best first. A tie goes to random play.

    A model in this process fills in a form, and a server's writes the expression.
    """
    task = Task.of(env_id)
    space, signals = task.interface.action_space, _quantities(task)
    if task.interface.team or not signals:
        raise InputError(
            f"a model writes priors for one agent with numbers to read, not {task.name}"
        )
    Prior([0] * getattr(getattr(space, "low", None), "size", 1), task.interface)  # checks the space
    form = "rules" if isinstance(space, spaces.Discrete) else "gains"
    form, names = (
        "free" if isinstance(model.backend, ServerBackend) else form,
        [s.name for s in signals],
    )
    with task.open() as env:
        about = TASKS[task.name].description if task.family else summary_of(env.unwrapped)
        seen = rollout(env, RandomPolicy(space), task.training_seeds(1)[0], max_steps=_LONGEST)
        usual = dict(
            zip(names, StateReader("a prior", task.interface, names).along(seen).T, strict=True)
        )
        told = (
            f"The environment: {as_data(about)}\n{task_in_words(goal or 'As described.', signals)}"
        )
        messages = chat("design_prior", task=told, actions=space, form=_FORMS[form])
        question = Question(messages, _schema(form, names, space), 300, 1.0)
        replies = model.sample(question, range(positive_int("samples", samples)))
        if all(reply.is_outage for reply in replies):
            raise ModelUnavailable(replies[0].failure)
        found: dict[str | None, PriorProposal] = {None: _played(task, env, None)}
        for reply in replies:
            try:
                refuse_foreign(text := _expression(form, reply.data(), usual, space))
                found[text] = found.get(text) or _played(task, env, text)
            except (InputError, ModelError, LookupError, TypeError, ValueError) as error:
                warnings.warn(f"a candidate failed: {error}", stacklevel=2)
    return sorted(found.values(), key=lambda one: (-one.success_rate, -one.task_return))
