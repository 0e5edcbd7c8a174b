"""``shapegym train``."""

from dataclasses import asdict
from typing import Any

from shapegym.cli import options
from shapegym.cli.output import print_json, print_problem, print_table, progress_bars, short_count


def train(
    env: options.Env,
    rewards: options.Reward = None,
    steps: options.Steps = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    algo: options.Algo = "ppo",
    curriculum: options.Curriculum = None,
    prior: options.Prior = None,
    descriptor: options.Descriptor = None,
    model: options.TrainedModel = None,
    device: options.Device = "auto",
    ray: options.Ray = None,
    log: options.Log = None,
    settings: options.Settings = None,
    param: options.Params = None,
    env_arg: options.EnvArgs = None,
    success: options.Success = None,
    objective: options.Objective = None,
    as_json: options.Json = False,
) -> None:
    """Train one policy on a reward, and score it on the task."""
    from shapegym.agents import RunRequest, TrainingJob
    from shapegym.audit import warn_if_exploitable
    from shapegym.experiments import Runner

    reward, runner = options.only_one(rewards), Runner(1, device, ray)
    with progress_bars() as update:
        request = RunRequest.create(
            task := options.task(env, env_arg, success, objective),
            options.with_params(task, [reward], param)[0],
            algo=algo,
            curriculum=curriculum,
            steps=options.step_count(steps),
            seed=seed,
            settings=options.training_settings(
                settings, model=model, prior=prior, descriptor=descriptor
            ),
            device=runner.local_device,
        )
        warn_if_exploitable(request.task, request.spec, reward, request.algo)
        total, folder = request.settings["steps"], out or options.new_folder(env)
        name = f"{reward} on {env}, seed {seed}"
        job = TrainingJob(request, folder, log or ())
        run = runner.result(job, lambda done: update(name, done, total))
    final, steps_to_90 = run.final, run.steps_to(0.9)
    if as_json:
        asked = {"env": env, "reward": reward, "seed": seed, "steps": max(run.curve)}
        found = {
            "steps_to_90": steps_to_90,
            "divergence": run.divergence and asdict(run.divergence),
        }
        print_json({**asked, **asdict(final), **found, "out": str(folder)})
    else:
        _print_scores(run)
    if run.divergence:
        best, explain = run.at_best().policy_folder, f"shapegym explain {folder}"
        explain += f" --env {env}" * (":" in env)
        print_problem("warning", f"{run.divergence}. The best policy is in {best}; see '{explain}'")


def _print_scores(run: Any) -> None:
    from shapegym.agents.found import FOUND

    final, steps_to_90, folder = run.final, run.steps_to(0.9), run.folder
    rows = [
        ("success rate", "unknown" if final.success_rate is None else f"{final.success_rate:.0%}"),
        ("task return", f"{final.task_return:.4g}"),
        *(
            []
            if final.true_return is None
            else [("hidden true return", f"{final.true_return:.4g}")]
        ),
        ("shaped return", f"{final.shaped_return:.4g}"),
        *((f"  {name}", f"{value:.4g}") for name, value in final.terms.items()),
        ("steps to 90%", short_count(steps_to_90)),
    ]
    print_table(["held-out score", f"after {short_count(max(run.curve))} steps"], rows)
    print(f"\nThe run is in {folder}")
    if (folder / FOUND).is_dir():
        print(f"The episodes that it found are in {folder / FOUND}")
