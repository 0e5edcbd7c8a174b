"""Start a design from a goal, or go through a recorded one again."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from shapegym._util.files import read_json
from shapegym._util.validation import one_of, positive_int, whole_between
from shapegym.agents import RunRequest
from shapegym.envs.catalog import TASKS
from shapegym.errors import InputError
from shapegym.experiments import Runner
from shapegym.experiments.folder import SOURCE_CODE
from shapegym.experiments.formats import DESIGN
from shapegym.llm.design_loop import FRESH_SEEDS, run_design
from shapegym.llm.forms import FORMS, RandomStages
from shapegym.llm.outcome import Design
from shapegym.llm.trials import Say
from shapegym.model_clients import LanguageModel, open_model
from shapegym.model_clients.server import ServerBackend
from shapegym.reward_specs import SpecLike
from shapegym.rollouts import Task
from shapegym.rollouts.source_text import summary_of
from shapegym.rollouts.task import EnvLike

_EVAL_POINTS = 8


def design(
    env_id: EnvLike,
    goal: str | None = None,
    *,
    out: str | PathLike[str],
    model: LanguageModel | str | None = None,
    form: str = "auto",
    rounds: int = 2,
    samples: int = 8,
    revisions: int = 1,
    confirm: int = FRESH_SEEDS,
    steps: int | None = None,
    seed: int = 0,
    feedback: str | None = None,
    start: SpecLike | None = None,
    settings: Mapping[str, Any] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    success: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    say: Say | None = None,
) -> Design:
    """Have a model write specs, and keep the one that trains best among those the audit passes.

    The winner then meets the sparse reward on ``confirm`` fresh seeds. ``goal`` defaults to the
    environment's docstring. ``start`` is your present reward, which competes too unless
    ``feedback`` asks for changes to it. ``model="random"`` needs no model, and draws valid stages
    at random. Called again on the same folder, this does only what is missing.
    """
    if feedback and start is None:
        raise InputError("feedback goes with the spec that it is about; give that too")
    if not isinstance(model, LanguageModel):
        model = LanguageModel(RandomStages()) if model == "random" else open_model(model)
    if one_of("form", form, ["auto", *FORMS]) == "auto":
        form = "full" if isinstance(model.backend, ServerBackend) else "stages"
    if isinstance(model.backend, RandomStages) and form != "stages":
        raise InputError("random specs come in the stages form only")
    overrides = {"eval_points": _EVAL_POINTS, **(settings or {})}
    task, runner = Task.of(env_id, env_kwargs, success), Runner(workers, "cpu", ray)
    base = RunRequest.create(task, steps=steps, seed=seed, settings=overrides)
    if not (goal := _stated_goal(task) if goal is None else goal).strip():
        raise InputError("say in the goal what the agent should do")
    if start is not None:
        start = task.resolve(start).to_dict()
    request = {
        **task.to_record("env"),
        **{"goal": goal, "model": model.name, "form": form, "seed": seed},
        "rounds": positive_int("rounds", rounds),
        "samples": whole_between("samples", samples, 1, 100),
        "revisions": whole_between("revisions", revisions, 0, 9),
        **{"feedback": feedback, "start": start, "settings": base.settings},
    }
    request |= {SOURCE_CODE: base.source_code} if base.source_code else {}
    request |= (
        {"confirm": confirm} if whole_between("confirm", confirm, 2, 100) != FRESH_SEEDS else {}
    )
    return run_design(task, request, Path(out), model, runner, say)


def _stated_goal(task: Task) -> str:
    if task.family:
        return TASKS[task.source.env_id].description
    with task.open() as env:
        return summary_of(env.unwrapped)


def replay(
    record: str | PathLike[str],
    *,
    out: str | PathLike[str],
    env: EnvLike | None = None,
    retrain: bool = False,
    workers: int | None = None,
    say: Say | None = None,
) -> Design:
    """Go through a recorded design again, with no model.

    With ``retrain``, specs are rebuilt from the recorded replies, and audited and trained again;
    the replies stay those that the recorded scores led to. ``env`` names the environment, where
    that is your own code.
    """
    path = Path(record) / DESIGN.record if Path(record).is_dir() else Path(record)
    saved = read_json(path, DESIGN.version)
    if not isinstance(saved.get("result"), dict) or "candidates" not in saved["result"]:
        raise InputError(f"{path} is not the record of a finished design")
    taken = ("reply ", "prompt ", "survey") if retrain else ("",)
    try:
        steps = {name: step for name, step in saved["steps"].items() if name.startswith(taken)}
        request = {**saved["request"], "retrained": retrain}
        task = Task.from_record(request, path, "env")
        code = (task := task if env is None else task.on(env)).code_hashes()
        if code != request.pop(SOURCE_CODE, {}) and not retrain:
            raise InputError(
                f"the scores in {path} are stale: the source code of the environment, or of a "
                "module that it imports, is not what it was. Replay it with --retrain"
            )
        request |= {SOURCE_CODE: code} if code else {}
        recorded = {"steps": steps, "result": None if retrain else saved["result"]}
        return run_design(task, request, Path(out), None, Runner(workers, "cpu"), say, recorded)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is a damaged record: {error!r}") from None
