"""Arguments and options that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from shapegym._util.cores import usable_cores
from shapegym._util.processes import worker_context
from shapegym.errors import InputError

ENV_HELP = "Any Gymnasium id, module:id, or path/to/file.py:Name."
Env = Annotated[str, typer.Argument(help=ENV_HELP)]
Reward = Annotated[
    list[str] | None,
    typer.Option("--reward", metavar="SPEC", help="A preset or a spec file. [default: sparse]"),
]
OwnReward = Annotated[
    list[str] | None,
    typer.Option(
        "--reward", metavar="SPEC", help="A preset or spec file. [default: task, its own reward]"
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where to write. [default: new, under runs/]")
]
Steps = Annotated[
    str | None, typer.Option(metavar="N", help="Steps per run, such as 200k. [default: tuned]")
]
Algo = Annotated[
    str,
    typer.Option(
        help="ppo, a2c, recurrent_ppo, maskable_ppo, dqn, sac, td3, tqc, tabular, slim, adops, "
        "self_play, go_explore, serene; or, with no critic, grpo, dr_grpo, rloo, bnpo, gdpo, "
        "per_turn or gigpo."
    ),
]
Curriculum = Annotated[
    str | None,
    typer.Option(metavar="NAME|FILE", help="stages, plr, xland, soar, uniform, or a file."),
]
Prior = Annotated[
    str | None,
    typer.Option(metavar="EXPR", help="Keep actions near this one's early in training."),
]
Descriptor = Annotated[
    str | None,
    typer.Option(metavar="EXPR", help="What go_explore and serene tell behaviours apart by."),
]
Horizon = Annotated[
    bool, typer.Option(help="Estimate the effective horizon, if the states can be listed.")
]
Learner = Annotated[
    str | None,
    typer.Option(metavar="ALGO", help="Judge it for this algorithm, such as grpo or ppo."),
]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a training setting.")
]
Params = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="NAME=VALUE", help="Replace one of the spec's params."),
]
EnvArgs = Annotated[
    list[str] | None,
    typer.Option("--env-arg", metavar="KEY=VALUE", help="An argument of the environment."),
]
Success = Annotated[
    str | None,
    typer.Option(metavar="EXPR", help="When a third-party episode counts as a success."),
]
Objective = Annotated[
    str | None,
    typer.Option(
        metavar="EXPR|SPEC", help="What you really want, as an expression or a spec file."
    ),
]
KnownEpisodes = Annotated[
    Path | None, typer.Option(metavar="DATASET", help="Successes and failures to test a judge on.")
]
Model = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The server's model, or a Hugging Face name or folder."),
]
TrainedModel = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Train this language model: a Hugging Face name or folder."),
]
Server = Annotated[
    str | None,
    typer.Option(metavar="URL", help="An OpenAI-compatible server. [default: run in process]"),
]
MaxCalls = Annotated[int | None, typer.Option(help="The most calls to the model.")]
MaxTokens = Annotated[int | None, typer.Option(help="The most tokens, read and written.")]
Timeout = Annotated[float | None, typer.Option(help="Seconds that one call may take.")]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Train on this Ray cluster.")]
Log = Annotated[
    list[str] | None, typer.Option(metavar="SERVICE", help="Also log to wandb or mlflow.")
]
Imports = Annotated[
    list[str] | None,
    typer.Option(
        "--import", metavar="MODULE", help="A module or .py file that registers your term kinds."
    ),
]
Workers = Annotated[int | None, typer.Option(help="Runs at once. [default: one per core]")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result on CPU.")]
DatasetPath = Annotated[Path, typer.Argument(help="The folder of a Minari dataset.")]
Over = Annotated[
    list[str] | None,
    typer.Option(
        metavar="EXPR", help="An input of the model: an expression, signals, obs or frames."
    ),
]


def only_one(rewards: Sequence[str] | None) -> str:
    """The reward of a command that takes one."""
    if rewards and len(rewards) > 1:
        raise InputError("this command takes one --reward; 'compare' and 'diff' take more")
    return rewards[0] if rewards else "sparse"


def key_values(pairs: Sequence[str] | None) -> dict[str, Any]:
    """``KEY=VALUE`` options as a dict, with each value read as YAML."""
    from shapegym.reward_specs.documents import parse_document

    values = {}
    for pair in pairs or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise InputError(f"expected KEY=VALUE, not {pair!r}")
        if key in values:
            raise InputError(f"{key} is given twice")
        values[key] = parse_document(text, key, is_argument=lambda path: True)[0]
    return values


def training_settings(pairs: Sequence[str] | None, **named: str | None) -> dict[str, Any]:
    """The ``--set`` options, with the settings that have an option of their own."""
    settings, given = key_values(pairs), {k: v for k, v in named.items() if v is not None}
    for name in given.keys() & settings.keys():
        raise InputError(f"{name} is given twice")
    return settings | given


def run_imports(modules: Sequence[str] | None) -> None:
    """Import each module, or each ``.py`` file from its own folder."""
    from shapegym.experiments import imports

    imports.run_imports(modules or (), Path())


def task(
    env: str,
    env_args: Sequence[str] | None,
    success: str | None = None,
    objective: str | None = None,
) -> Any:
    """The ``Task`` that a command's arguments name."""
    from shapegym.rollouts import Task

    return Task(env, key_values(env_args), success=success, objective=objective)


def with_params(task: Any, rewards: Sequence[str], params: Sequence[str] | None) -> list[Any]:
    """The rewards, each with those of the ``--param`` options that it has."""
    from shapegym.errors import suggest
    from shapegym.reward_specs import resolve_spec

    if not (values := key_values(params)):
        return list(rewards)
    specs = [task.resolve(reward) if task else resolve_spec(reward) for reward in rewards]
    known = [name for spec in specs for name in spec.params]
    for name in (name for name in values if name not in known):
        raise InputError(f"{' or '.join(rewards)} has no param {name!r}. {suggest(name, known)}")
    return [
        spec.with_params({k: v for k, v in values.items() if k in spec.params}) for spec in specs
    ]


def step_count(text: str | None) -> int | None:
    """A count such as ``200000``, ``2e5``, ``200k`` or ``1.5M``."""
    if text is None:
        return None
    factor = {"k": 1e3, "m": 1e6}.get(text[-1:].lower(), 1)
    try:
        return round(float(text[:-1] if factor > 1 else text) * factor)
    except (ValueError, OverflowError):
        raise InputError(f"--steps should be like 200000, 200k or 1.5M, not {text!r}") from None


def check_picture(path: Path, endings: Sequence[str] = (".png", ".pdf", ".svg")) -> None:
    """Refuse a picture's name before any work is done."""
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.suffix.lower() not in endings:
        raise InputError(f"the name {path} should end in {' or '.join(endings)}")


def new_folder(env_id: str) -> Path:
    """A name under ``runs/`` that nothing has yet."""
    stem, number = env_id.replace(":", "/").split("/")[-1], 1
    while (folder := Path("runs") / f"{stem}-{number}").exists():
        number += 1
    return folder


def warm_up(workers: int | None) -> None:
    """Let the workers load their libraries on another core, while this process loads its own."""
    if min(workers or usable_cores(), usable_cores()) > 1:
        worker_context()
