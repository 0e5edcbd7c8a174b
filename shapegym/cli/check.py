"""``shapegym check``."""

from typing import Annotated

import typer

from shapegym.cli.options import (
    EnvArgs,
    Imports,
    Json,
    Learner,
    Params,
    run_imports,
    task,
    with_params,
)
from shapegym.cli.output import keeping_stdout_clean, print_json, print_table


def check(
    spec: Annotated[str, typer.Argument(help="A spec file, or a preset of the environment.")],
    env: Annotated[str | None, typer.Option(help="Also try it on this environment.")] = None,
    learner: Learner = None,
    param: Params = None,
    env_arg: EnvArgs = None,
    imports: Imports = None,
    as_json: Json = False,
) -> None:
    """Validate and explain a spec."""
    from shapegym.rollouts.inspection import TRIAL_STEPS, check_spec

    with keeping_stdout_clean():
        run_imports(imports)
        named = None if env is None else task(env, env_arg)
        estimator = None
        if learner:
            from shapegym.audit.groups.auditing import estimator_of

            estimator = estimator_of(learner)
        loaded, facts = check_spec(with_params(named, [spec], param)[0], named, estimator)
    if as_json:
        print_json(facts)
        return
    print(loaded.summary(estimator), end="\n\n")
    if env is None:
        print("Names were not checked against an environment; add --env for that.")
        return
    print(f"Reward per step, over {TRIAL_STEPS} random steps of {env}:")
    columns = ("min", "mean", "max")
    rows = ([name, *(f"{stats[c]:.4g}" for c in columns)] for name, stats in facts["pay"].items())
    print_table(["term", *columns], rows)
