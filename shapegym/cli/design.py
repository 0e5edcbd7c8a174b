"""``shapegym design`` and ``shapegym replay``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from shapegym.cli import options
from shapegym.cli.output import keeping_stdout_clean, print_json, print_progress, print_table


def design(
    env: options.Env,
    goal: Annotated[
        str | None, typer.Option(help="What the agent should do. [default: its docstring]")
    ] = None,
    model: options.Model = None,
    server: options.Server = None,
    form: Annotated[str, typer.Option(help="stages, full, or auto: full for a server.")] = "auto",
    rounds: Annotated[int, typer.Option(help="Rounds of writing and training.")] = 2,
    samples: Annotated[int, typer.Option(help="Candidates a round.")] = 8,
    revisions: Annotated[int, typer.Option(help="Attempts to repair each rejected candidate.")] = 1,
    confirm: Annotated[int, typer.Option(help="Fresh seeds on which to confirm the winner.")] = 5,
    feedback: Annotated[str | None, typer.Option(help="How to change the --reward.")] = None,
    reward: Annotated[
        str | None, typer.Option(metavar="SPEC", help="Your present reward, to start from.")
    ] = None,
    steps: options.Steps = None,
    seed: Annotated[int, typer.Option(help="For both sampling and training.")] = 0,
    out: options.Out = None,
    max_calls: options.MaxCalls = None,
    max_tokens: options.MaxTokens = None,
    timeout: options.Timeout = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    settings: options.Settings = None,
    env_arg: options.EnvArgs = None,
    success: options.Success = None,
    as_json: options.Json = False,
) -> None:
    """Have a language model write a reward. Exits with 1 if none beats the sparse reward."""
    from shapegym import llm

    limits: dict[str, Any] = {"timeout": timeout, "max_calls": max_calls, "max_tokens": max_tokens}
    with keeping_stdout_clean():
        result = llm.design(
            env,
            goal,
            out=out or options.new_folder(env),
            model=model if model == "random" else llm.open_model(model, server, **limits),
            form=form.lower(),
            rounds=rounds,
            samples=samples,
            revisions=revisions,
            confirm=confirm,
            steps=options.step_count(steps),
            seed=seed,
            feedback=feedback,
            start=reward,
            settings=options.key_values(settings),
            env_kwargs=options.key_values(env_arg),
            success=success,
            workers=workers,
            ray=ray,
            say=print_progress,
        )
    _report(result, as_json)


def replay(
    record: Annotated[Path, typer.Argument(help="The folder of a design, or its design.json.")],
    own_env: Annotated[
        str | None, typer.Argument(help="The environment's name, if its code is your own.")
    ] = None,
    out: options.Out = None,
    retrain: Annotated[bool, typer.Option("--retrain", help="Audit and train again.")] = False,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Go through a recorded design again, with no model."""
    from shapegym import llm

    folder = out or options.new_folder("replay")
    with keeping_stdout_clean():
        result = llm.replay(
            record, out=folder, env=own_env, retrain=retrain, workers=workers, say=print_progress
        )
    _report(result, as_json)


def _report(result: Any, as_json: bool) -> None:
    from shapegym.llm.design_loop import SPEC

    path = result.folder / SPEC if result.best else None
    if as_json:
        print_json({**result.to_dict(), "out": str(result.folder), "spec": path and str(path)})
    else:
        rows = [("sparse", "", str(result.sparse))]
        rows += [
            (c.name, c.status, "; ".join(filter(None, [c.change, str(c.score or c.reason)]))[:110])
            for c in result.candidates
        ]
        print_table(["candidate", "status", "held-out score, or reason"], rows)
        print("", *result.rounds, sep="\n")
        if result.confirmation:
            print(f"{result.best.name} scores {result.confirmation}")
        if path:
            print(f"\n{path.read_text(encoding='utf-8')}\nThe spec is in {path}")
        if not result.beats_sparse:
            print(f"No candidate beat the sparse reward. The record is in {result.folder}")
    raise typer.Exit(0 if result.beats_sparse else 1)
