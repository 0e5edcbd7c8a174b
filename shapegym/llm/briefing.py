"""What the designer's model is told: the task, examples, exploits and training runs, in words."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import yaml

from shapegym.agents import Run, as_policy, runs
from shapegym.audit.report import AuditReport, TermRepair
from shapegym.envs.catalog import TASKS
from shapegym.llm.forms import Form
from shapegym.llm.outcome import Score
from shapegym.llm.survey import Survey
from shapegym.model_clients import Messages
from shapegym.model_clients.prompts import as_data, render
from shapegym.reward_specs import RewardSpec
from shapegym.rollouts import Episode, Task, rollout
from shapegym.rollouts.policy import scripted
from shapegym.rollouts.source_text import code_of, summary_of
from shapegym.signals import Signal
from shapegym.wrappers import ShapeReward

_EXAMPLES, _FAILURES, _TRIES, _LAST_STEPS = 2, 1, 6, 32


def turn(role: str, content: str) -> dict[str, str]:
    """One message."""
    return {"role": role, "content": content}


def task_in_words(goal: str, signals: Iterable[Signal], evidence: str = "") -> str:
    """The goal, the docs of the signals, and how they changed in exploration."""
    kinds = {"bool": "true or false", "int": "number", "float": "number"}
    lines = [
        f"- {s.name} ({f'array {s.shape}' if s.shape else kinds[s.type]}){s.doc and ': '}{s.doc}"
        for s in signals
    ]
    told = "\n".join(["", *lines, *evidence.splitlines(), ""])
    return render("design_task", goal=goal, signals=as_data(told))


def _examples(form: Form, presets: Sequence[str]) -> Messages:
    examples = yaml.safe_load(Path(__file__).with_name("examples.yaml").read_text(encoding="utf-8"))
    turns: Messages = []
    for example in examples:
        task = TASKS[example["env"]]
        core = task.build(1)
        if len(turns) < 2 * _EXAMPLES and not set(core.presets) & set(presets):
            answer = {"stages": example["stages"]} if form.name == "stages" else example["full"]
            # The first example goes last, nearest to the task.
            asked = turn("user", task_in_words(task.description, core.signals, example["evidence"]))
            turns[:0] = [asked, turn("assistant", json.dumps(answer))]
    return turns


def opening(goal: str, form: Form, task: Task, survey: Survey) -> Messages:
    """The instructions, examples from unrelated tasks, and the task."""
    signals, about = list(survey.quantities), []
    if form.name == "full":
        named = {signal.name for signal in signals}
        signals += [signal for signal in task.interface.signals if signal.name not in named]
    if not task.interface.signals:
        with task.open() as env:
            summary, code = summary_of(env.unwrapped), code_of(env.unwrapped)
        about += [f"The environment: {as_data(summary)}"] * (summary not in goal)
        # A small model would take minutes to read the code, and cannot use it.
        about += [f"Its code: {as_data(code)}"] * bool(code and form.name == "full")
    asked = "\n".join([*about, task_in_words(goal, signals, survey.evidence)])
    examples = _examples(form, task.interface.presets)
    return [turn("system", form.instructions()), *examples, turn("user", asked)]


def start_in_words(start: dict[str, Any], found: dict[str, Any], feedback: str | None) -> str:
    """The user's present reward, with what the audit found and what they want changed."""
    spec = RewardSpec.from_dict(start).to_json() if start.get("terms") else "the environment's own"
    lines = [f"The present reward is {spec}.", found["before"]["reason"]]
    if feedback:
        lines[0] = render("design_feedback", spec=spec, feedback=feedback)
    return "".join(f"\n{line}" for line in lines if line)


def _story(events: Sequence[str]) -> str:
    """The last events, with repeats counted."""
    runs = [(event, len(list(same))) for event, same in groupby(events[-_LAST_STEPS:])]
    return ", ".join(event + f" (x{count})" * (count > 1) for event, count in runs[-6:])


def _briefly(action: Any) -> str:
    return re.sub(r"(\.\d\d)\d+", r"\1", json.dumps(action, default=str))[:40]


def _event(action: Any, info: dict[str, Any]) -> str:
    return str(info.get("caption") or f"action {_briefly(action)}")


def _events(episode: Episode) -> list[str]:
    steps = zip(episode.actions, episode.infos[1:], strict=True)
    return [_event(np.asarray(action).tolist(), info) for action, info in steps]


def exploit_in_words(env: gym.Env, report: AuditReport) -> str:
    """The audit's finding, with what the witness does."""
    witness, intended, fault = report.witness, report.intended, report.diagnosis
    if not (witness and intended and fault):
        return "The audit found an exploit."
    events = _events(rollout(env, scripted(env.action_space, witness.actions), witness.seed))
    return (
        f"The audit found {fault.explanation} An agent earns {witness.shaped_return:.3g} in "
        f"{len(events)} steps {'' if witness.success else 'without finishing '}this way, and "
        f"{intended.shaped_return:.3g} by doing the task well. Its last steps: "
        f"{as_data(_story(events))}{_repair_in_words(report.repair)}"
    )


def _repair_in_words(repair: TermRepair | None) -> str:
    if repair and repair.potential:
        return f" As a potential, {repair.term!r} is safe: {json.dumps(repair.potential)}"
    if repair and repair.safe_weight:
        return f" The weight of {repair.term!r} must stay within {repair.safe_weight:g}."
    return ""


def reflection(run: Run, sparse: Score, ablations: Sequence[str]) -> str:
    """Each term and the task's scores over training, the ablations, and how failures ended."""
    curve = list(run.curve.values())[::-2][::-1]
    series = {"success": [point.success_rate for point in curve]}
    series["episode length"] = [point.episode_length for point in curve]
    series |= {f"term {name}": [point.terms[name] for point in curve] for name in run.final.terms}
    lines = []
    for name, values in series.items():
        if known := [value for value in values if value is not None]:
            lines.append(f"{name}: {', '.join(f'{value:.2g}' for value in known)}")
    lines.append(f"The sparse reward alone ends at {sparse.final:.2g}.")
    lines += ["The change in its mean score", *ablations] if ablations else []
    failures = [f"A failed episode: {as_data(ending)}" for ending in _failed_endings(run)]
    return render("design_reflect", statistics="\n".join(lines), failures="\n".join(failures))


def _failed_endings(run: Run) -> list[str]:
    request, endings = run.request, []
    with request.task.open(numeric=True) as plain:
        env = ShapeReward(plain, request.spec)
        env.load_state(run.folder / runs.SHAPER)
        env.freeze()
        policy, longest = as_policy(run, env), request.settings["eval_max_steps"]
        for seed in request.task.held_out_seeds(_TRIES):
            if not (episode := rollout(env, policy, seed, max_steps=longest)).success:
                signals = episode.infos[-1].get("signals", {})
                last = [f"{k} {v:.3g}" for k, v in signals.items() if isinstance(v, float)]
                ended = f". It ended with {', '.join(last)}" if last else ""
                endings.append(_story(_events(episode)) + ended)
            if len(endings) == _FAILURES:
                break
    return endings
