"""``shapegym learn``, with one subcommand for each source of a reward."""

from pathlib import Path
from typing import Annotated, Any

import typer

from shapegym.cli import options
from shapegym.cli.output import keeping_stdout_clean, print_json, print_progress
from shapegym.errors import InputError, suggest

app = typer.Typer(
    help="Learn a reward from demonstrations or preferences.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Encoder = Annotated[
    str | None, typer.Option(metavar="NAME", help="The image model for frames. [default: DINOv2]")
]
_TEACHERS = ("person", "simulated", "ranking", "llm")


def _report(spec: Any, folder: Path, as_json: bool, **more: Any) -> None:
    from shapegym.learning.export import SPEC

    if as_json:
        print_json({"out": str(folder), "spec": str(folder / SPEC), **more})
    else:
        print(f"{spec.description}\nThe spec is in {folder / SPEC}")


@app.command()
def progress(
    dataset: options.DatasetPath,
    over: options.Over = None,
    encoder: Encoder = None,
    success: options.Success = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """A potential from a few demonstrations, down to one."""
    from shapegym.learning import learn_progress

    out = out or options.new_folder("progress")
    _report(
        learn_progress(dataset, out=out, over=over, encoder=encoder, success=success, seed=seed),
        out,
        as_json,
    )


@app.command()
def stages(
    dataset: options.DatasetPath,
    count: Annotated[int, typer.Option("--stages", help="How many stages to find.")] = 3,
    over: options.Over = None,
    encoder: Encoder = None,
    success: options.Success = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """A potential from the stages that demonstrations pass through."""
    from shapegym.learning import learn_stages

    out = out or options.new_folder("stages")
    _report(
        learn_stages(dataset, out=out, stages=count, over=over, encoder=encoder, success=success),
        out,
        as_json,
    )


def _imitation(method: str, about: str) -> None:
    @app.command(method, help=about)
    def command(
        dataset: options.DatasetPath,
        over: options.Over = None,
        out: options.Out = None,
        as_json: options.Json = False,
    ) -> None:
        from shapegym.learning import learn_imitation

        out = out or options.new_folder(method)
        _report(learn_imitation(dataset, out=out, method=method, over=over), out, as_json)


_imitation("gail", "A reward for steps that pass for a demonstration's.")
_imitation("airl", "The same, with a reward of the state that can be taken elsewhere.")


@app.command()
def occupancy(
    dataset: options.DatasetPath,
    over: options.Over = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """A penalty for straying from a safe policy's episodes."""
    from shapegym.learning import learn_occupancy

    out = out or options.new_folder("occupancy")
    _report(learn_occupancy(dataset, out=out, over=over), out, as_json)


@app.command()
def factors(
    env: options.Env,
    goal: Annotated[str, typer.Option(help="What the agent should do, in plain words.")],
    model: options.Model = None,
    server: options.Server = None,
    max_calls: options.MaxCalls = None,
    max_tokens: options.MaxTokens = None,
    timeout: options.Timeout = None,
    out: options.Out = None,
    env_arg: options.EnvArgs = None,
    as_json: options.Json = False,
) -> None:
    """Return decomposition, over factors that a language model names."""
    from shapegym.experiments.folder import new_folder, require_new_folder
    from shapegym.learning.export import write_spec
    from shapegym.llm import open_model, propose_factors

    out = require_new_folder(out or options.new_folder("factors"))
    budget: dict[str, Any] = {"timeout": timeout, "max_calls": max_calls, "max_tokens": max_tokens}
    with keeping_stdout_clean():
        opened = open_model(model, server, **budget)
        spec = propose_factors(env, goal, opened, options.key_values(env_arg))
    with new_folder(out):
        write_spec(spec, out)
    _report(spec, out, as_json)


@app.command()
def preferences(
    env: options.Env,
    teacher: Annotated[str, typer.Option(help=f"{', '.join(_TEACHERS)}.")] = "person",
    labels: Annotated[int, typer.Option(help="Pairs to ask about in all.")] = 500,
    rounds: Annotated[int, typer.Option(help="Rounds of asking and training.")] = 10,
    clip: Annotated[int, typer.Option(help="Steps in a clip.")] = 10,
    over: options.Over = None,
    truth: Annotated[
        str, typer.Option(metavar="SPEC", help="simulated: its true reward.")
    ] = "dense",
    noise: Annotated[float, typer.Option(help="simulated: its temperature.")] = 0.1,
    mistakes: Annotated[float, typer.Option(help="simulated: the share of flipped labels.")] = 0.1,
    rank: Annotated[
        list[str] | None, typer.Option(metavar="EXPR", help="ranking: the most important first.")
    ] = None,
    margin: Annotated[
        float, typer.Option(help="ranking: the gap that counts, in standard deviations.")
    ] = 0.0,
    goal: Annotated[str, typer.Option(help="llm: what the agent should do.")] = "",
    model: options.Model = None,
    server: options.Server = None,
    max_calls: options.MaxCalls = None,
    max_tokens: options.MaxTokens = None,
    timeout: options.Timeout = None,
    steps: options.Steps = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    settings: options.Settings = None,
    env_arg: options.EnvArgs = None,
    success: options.Success = None,
    as_json: options.Json = False,
) -> None:
    """A reward from choices between two clips. Exits with 1 if the teacher stops early."""
    from shapegym import learning, model_clients

    budget: dict[str, Any] = {"timeout": timeout, "max_calls": max_calls, "max_tokens": max_tokens}
    makers: dict[str, Any] = {
        "person": learning.PersonTeacher,
        "simulated": lambda: learning.SimulatedTeacher(truth, noise, mistakes),
        "ranking": lambda: learning.RankingTeacher(rank or (), margin),
        "llm": lambda: learning.ModelTeacher(
            model_clients.open_model(model, server, **budget), goal
        ),
    }
    if (name := teacher.lower()) not in makers:
        raise InputError(f"unknown teacher {teacher!r}. {suggest(teacher, makers)}")
    if (rank and name != "ranking") or (goal and name != "llm"):
        raise InputError("--rank goes with --teacher ranking, and --goal with --teacher llm")
    with keeping_stdout_clean():
        result = learning.learn_preferences(
            env,
            makers[name](),
            out=out or options.new_folder(env),
            labels=labels,
            rounds=rounds,
            clip=clip,
            over=over,
            steps=options.step_count(steps),
            seed=seed,
            settings=options.key_values(settings),
            env_kwargs=options.key_values(env_arg),
            success=success,
            say=print_progress,
        )
    if not (score := result.score):
        print_progress(f"Stopped after {result.labels} labels; resume with --out {result.folder}")
        if as_json:
            print_json({"out": str(result.folder), "labels": result.labels, "finished": False})
        raise typer.Exit(1)
    _report(result.spec, result.folder, as_json, labels=result.labels, finished=True, **vars(score))
    if not as_json:
        rate = "unknown" if score.success_rate is None else f"{score.success_rate:.0%}"
        print(f"The policy trained on it: success {rate}, task return {score.task_return:.4g}")
