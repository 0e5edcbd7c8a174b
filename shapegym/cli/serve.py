"""``shapegym serve``."""

import json
from typing import Annotated

import typer

from shapegym.cli import options
from shapegym.cli.output import keeping_stdout_clean


def serve(
    env: options.Env,
    rewards: options.Reward = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Anyone who can reach it can play.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = 8000,
    sessions: Annotated[int, typer.Option(help="The most clients at once.")] = 64,
    param: options.Params = None,
    env_arg: options.EnvArgs = None,
    success: options.Success = None,
    as_json: options.Json = False,
) -> None:
    """Serve a text task and its reward to OpenEnv clients, until interrupted."""
    from shapegym import serving

    with keeping_stdout_clean():
        task, reward = options.task(env, env_arg, success), options.only_one(rewards)
        (spec,) = options.with_params(task, [reward], param)
        app = serving.create_app(task, spec, sessions=sessions)

    def announce(url: str) -> None:
        said = json.dumps({"url": url}) if as_json else f"Serving {env} with {reward} at {url}"
        print(said, flush=True)

    serving.serve(app, host, port, announce)
