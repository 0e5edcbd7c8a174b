"""Play a run's policy, and split the rewards by term and by part of the environment's reward."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapegym.agents.policies import as_policy
from shapegym.agents.runs import SHAPER, Run
from shapegym.rollouts import Episode, rollout
from shapegym.rollouts.reward_parts import REST, find_parts, numbers_in
from shapegym.wrappers import ShapeReward

TermRewards = dict[str, np.ndarray]
_EPISODES_FOR_BLAME = 5


def play_run(run: Run, episodes: int) -> list[Episode]:
    """Held-out episodes of the shaped environment, as training left it."""
    task, longest = run.request.task, run.request.settings["eval_max_steps"]
    with task.open(numeric=True) as plain:
        env = ShapeReward(plain, run.request.spec)
        env.load_state(run.folder / SHAPER)
        env.freeze()
        policy = as_policy(run, env)
        return [rollout(env, policy, n, max_steps=longest) for n in task.held_out_seeds(episodes)]


def term_rewards(episodes: Sequence[Episode], task_weight: float) -> list[TermRewards]:
    """Each episode's rewards by step. Parts of the task reward, if found, stand in its place."""
    infos = [episode.infos[1:] for episode in episodes]
    numbers = [[numbers_in(info) for info in own] for own in infos]
    rewards = [info["task_reward"] for own in infos for info in own]
    parts = find_parts([step for own in numbers for step in own], rewards) if task_weight else None
    found = []
    for episode, own, steps in zip(episodes, infos, numbers, strict=True):
        terms = {name: np.array(values) for name, values in episode.term_rewards().items()}
        if parts or not task_weight:
            del terms["task"]
        if parts:
            split = [
                parts.split(n, info["task_reward"]) for n, info in zip(steps, own, strict=True)
            ]
            for name in split[0]:
                values = task_weight * np.array([step[name] for step in split])
                terms[f"own {name}" if name in terms else name] = values
            terms |= {name: np.zeros(len(own)) for name in parts.silent if name not in terms}
        found.append(terms)
    if parts and REST in found[0] and all(np.allclose(one[REST], 0, atol=1e-6) for one in found):
        return [{name: values for name, values in one.items() if name != REST} for one in found]
    return found


def with_part_named(run: Run) -> Run:
    """Where a run's divergence blames the task reward, name the part of it that rose most."""
    if not run.divergence or run.divergence.term != "task" or run.request.task.family:
        return run
    if not run.at_best().uses_best:  # a learner need not save its policy
        return run
    try:
        played = [one for r in (run.at_best(), run) for one in play_run(r, _EPISODES_FOR_BLAME)]
    except Exception:  # the run's result matters more than the name
        return run
    terms = term_rewards(played, run.request.spec.task_weight)
    signs = np.repeat([-1, 1], _EPISODES_FOR_BLAME)
    parts = [name for name in terms[0] if name not in run.request.spec.terms]
    part = max(parts, key=lambda name: signs @ [one[name].sum() for one in terms])
    return replace(run, divergence=replace(run.divergence, term="task" if part == REST else part))
