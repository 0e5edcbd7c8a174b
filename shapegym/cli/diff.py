"""``shapegym diff``."""

from dataclasses import asdict
from typing import Annotated

import typer

from shapegym.cli import options
from shapegym.cli.output import keeping_stdout_clean, print_json, print_table
from shapegym.errors import InputError

_MEASURES = {
    "epic": ("EPIC", "0 the same, 1 opposite"),
    "dard": ("DARD", "0 the same, 1 opposite"),
    "starc": ("STARC", "0 the same order of policies, 2 opposite"),
    "alignment": ("trajectory alignment", "1 the same order of episodes, -1 opposite"),
}


def diff(
    env: options.Env,
    reward: Annotated[
        list[str],
        typer.Option(metavar="SPEC", help="A preset, a spec file or task. Give it twice."),
    ],
    max_states: Annotated[int, typer.Option(help="Sample when a level has more.")] = 100_000,
    horizon: options.Horizon = True,
    env_arg: options.EnvArgs = None,
    as_json: options.Json = False,
) -> None:
    """Measure how far apart two rewards are, and find the step where they differ most."""
    import shapegym.audit as auditing
    from shapegym.audit.horizon import horizon_in_words

    if len(reward) != 2:
        raise InputError(f"give --reward twice, not {len(reward)} time{'s' * (len(reward) > 1)}")
    kwargs = options.key_values(env_arg)
    with keeping_stdout_clean():
        found = asdict(
            auditing.diff(
                env, reward[0], reward[1], env_kwargs=kwargs, max_states=max_states, horizon=horizon
            )
        )
    if as_json:
        print_json({"env": env, "rewards": reward, **found})
        return
    rows = [
        (n, "-" if found[k] is None else f"{found[k]:.4f}", s) for k, (n, s) in _MEASURES.items()
    ]
    largest, step = found["largest_step_difference"], found["largest_step"]
    rows.append(("largest step difference", f"{largest:.4g}", "0 the same reward on every step"))
    if horizons := [horizon_in_words(one) for one in found["effective_horizon"].values()]:
        rows.append(("effective horizon", " and ".join(horizons), "lower is easier to explore"))
    print_table(["measure", "value", "scale"], rows)
    if step:
        print(f"\nThey differ most on step {step['step']} of an episode from seed {step['seed']}:")
        for name, total, terms in zip(reward, step["rewards"], step["terms"], strict=True):
            shown = ", ".join(f"{term} {value + 0:.4g}" for term, value in terms.items())
            print(f"  {name} gives {total:.4g}: {shown}")
    else:
        print("\nThey gave the same reward on every step played, up to rounding.")
    for note in found["notes"]:
        print(f"Note: {note}")
