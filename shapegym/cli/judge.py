"""``shapegym judge``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from shapegym.cli import options
from shapegym.cli.output import keeping_stdout_clean, print_json
from shapegym.errors import InputError


def judge(
    env: options.Env,
    reward: Annotated[
        str, typer.Option(metavar="SPEC", help="A spec with a judge among its terms.")
    ],
    episodes: options.KnownEpisodes = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the spec with the chosen prompts.")
    ] = None,
    env_arg: options.EnvArgs = None,
    success: options.Success = None,
    as_json: options.Json = False,
) -> None:
    """Test a spec's judges on known outcomes. Exits with 1 if one is no better than chance."""
    from shapegym.agents import check_judges

    if out and out.exists():
        raise InputError(f"{out} already exists; choose another name")
    with keeping_stdout_clean():
        spec, checks = check_judges(
            env, reward, episodes=episodes, env_kwargs=options.key_values(env_arg), success=success
        )
    passes = all(check.is_better_than_chance for check in checks)
    if written := out and passes:
        spec.save(out)
    if as_json:
        print_json({"judges": list(map(asdict, checks)), "spec": str(out) if written else None})
    else:
        print(*(f"T{str(check)[1:]}." for check in checks), sep="\n")
        if written:
            print(f"The spec is in {out}")
    raise typer.Exit(0 if passes else 1)
