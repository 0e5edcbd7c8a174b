"""``shapegym learn``, with one subcommand for each source of a reward."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from shapegym.cli import options
from shapegym.cli.output import keeping_stdout_clean, print_json, print_progress, print_table
from shapegym.errors import InputError, suggest

app = typer.Typer(
    help="Learn a reward from demonstrations, preferences or a vision model.",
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
def vision(
    env: options.Env,
    goal: Annotated[
        list[str] | None, typer.Option(help="What success looks like. Repeat it to try several.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="similarity, examples, progress, completion or preferences.")
    ] = None,
    neutral: Annotated[
        str | None, typer.Option(help="similarity: the scene, with no goal.")
    ] = None,
    example: Annotated[
        list[Path] | None, typer.Option(metavar="PICTURE", help="examples: a frame of success.")
    ] = None,
    episodes: options.KnownEpisodes = None,
    frames: Annotated[int, typer.Option(help="How many frames the model labels.")] = 200,
    over: options.Over = None,
    task_reward: Annotated[bool, typer.Option(help="Keep the task reward beside it.")] = True,
    model: Annotated[
        str | None, typer.Option(help="An encoder or a vision model. [default: SigLIP, SmolVLM]")
    ] = None,
    server: options.Server = None,
    max_calls: options.MaxCalls = None,
    max_tokens: options.MaxTokens = None,
    timeout: options.Timeout = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    env_arg: options.EnvArgs = None,
    success: options.Success = None,
    as_json: options.Json = False,
) -> None:
    """A reward from a vision model's scores of frames. Exits with 1 if it fails its test."""
    from shapegym.learning import learn_vision
    from shapegym.learning.vision.rewards import ASKING
    from shapegym.model_clients import open_model

    budget: dict[str, Any] = {"timeout": timeout, "max_calls": max_calls, "max_tokens": max_tokens}
    asks, out = (method := method and method.lower()) in ASKING, out or options.new_folder("vision")
    if server and not asks:
        raise InputError(f"--server goes with the methods {', '.join(ASKING)}")
    with keeping_stdout_clean():
        found = learn_vision(
            env,
            goal or (),
            out=out,
            method=method,
            model=open_model(model, server, sees=True, **budget) if asks else model,
            neutral=neutral,
            examples=example or (),
            episodes=episodes,
            frames=frames,
            over=over,
            task_reward=task_reward,
            seed=seed,
            env_kwargs=options.key_values(env_arg),
            success=success,
            say=print_progress,
        )
    checks = {"judge": asdict(found.judge), "distilled": asdict(found.distilled)}
    _report(found.spec, out, as_json, **checks, agreement=found.agreement)
    if not as_json:
        print(
            f"The small model's accuracy is {found.distilled.accuracy:.0%}, and its correlation "
            f"with the vision model on other frames is {found.agreement:.2f}"
        )


@app.command()
def users(
    labels: Annotated[
        list[Path], typer.Argument(help="Each user's folder from 'learn preferences', by its name.")
    ],
    method: Annotated[str, typer.Option(help="vpl or pal.")] = "vpl",
    newcomer: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="A user to place among the others.")
    ] = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """A reward for each of several users who disagree."""
    from shapegym.learning import learn_users
    from shapegym.learning.export import SPEC

    out, given = out or options.new_folder("users"), [*labels, *(newcomer or ())]
    folders = {folder.resolve().name: folder for folder in given}
    if len(folders) < len(given):
        raise InputError("each user goes by the name of their folder, so those must differ")
    new = [folder.resolve().name for folder in newcomer or ()]
    found = learn_users(folders, out=out, method=method.lower(), newcomers=new, seed=seed)
    rows = {name: {**vars(one), "spec": str(out / name / SPEC)} for name, one in found.items()}
    if as_json:
        return print_json({"out": str(out), "users": rows})
    print_table(
        ["user", "held-out labels", "predicted", "by one shared model", "spec"],
        [
            (
                name,
                str(one.tested),
                f"{one.accuracy:.0%}",
                f"{one.shared_accuracy:.0%}",
                str(rows[name]["spec"]),
            )
            for name, one in found.items()
        ],
    )


@app.command()
def preferences(
    env: options.Env,
    teacher: Annotated[str, typer.Option(help=f"{', '.join(_TEACHERS)}.")] = "person",
    labels: Annotated[int, typer.Option(help="The most pairs to ask about.")] = 500,
    rounds: Annotated[int, typer.Option(help="Rounds of asking and training.")] = 10,
    clip: Annotated[int, typer.Option(help="Steps in a clip.")] = 10,
    audits: Annotated[bool, typer.Option(help="Ask about the exploits that audits find.")] = True,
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
            audits=audits,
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
    facts = {"labels": result.labels, "finished": True, "verdict": result.verdict}
    _report(result.spec, result.folder, as_json, **facts, **vars(score))
    if not as_json:
        rate = "unknown" if score.success_rate is None else f"{score.success_rate:.0%}"
        print(f"The policy trained on it: success {rate}, task return {score.task_return:.4g}")
        if result.verdict:
            print(f"The audit's last verdict: {result.verdict.replace('_', ' ')}")
