"""``shapegym prior``."""

import shlex
from dataclasses import asdict
from typing import Annotated

import typer

from shapegym.cli import options
from shapegym.cli.output import keeping_stdout_clean, print_json, print_table


def prior(
    env: options.Env,
    goal: Annotated[
        str | None, typer.Option(help="What the agent should do. [default: its docstring]")
    ] = None,
    model: options.Model = None,
    server: options.Server = None,
    samples: Annotated[int, typer.Option(help="How many candidates to ask for.")] = 8,
    max_calls: options.MaxCalls = None,
    max_tokens: options.MaxTokens = None,
    timeout: options.Timeout = None,
    env_arg: options.EnvArgs = None,
    success: options.Success = None,
    as_json: options.Json = False,
) -> None:
    """Have a language model write an action prior. Exits with 1 if none beats random play."""
    from shapegym import llm

    with keeping_stdout_clean():
        task = options.task(env, env_arg, success)
        writer = llm.open_model(
            model, server, timeout=timeout, max_calls=max_calls, max_tokens=max_tokens
        )
        found = llm.propose_prior(task, goal, writer, samples)
    best = found[0].expression
    if as_json:
        print_json({"env": env, "prior": best, "candidates": list(map(asdict, found))})
    else:
        rows = [
            (f"{one.success_rate:.0%}", f"{one.task_return:.4g}", one.expression or "random play")
            for one in found
        ]
        print_table(["success", "task return", "prior, played by itself"], rows)
        print(f"\nTrain with --prior {shlex.quote(best)}" if best else "\nNone beats random play.")
    raise typer.Exit(0 if best else 1)
