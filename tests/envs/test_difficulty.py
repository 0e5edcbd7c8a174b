"""The difficulties of the text tasks, and their split into training and held-out levels."""

import re

import gymnasium as gym
import pytest

import shapegym
from benchmarks.shortcuts import SHORTCUTS, success_rate
from shapegym.rollouts import rollout
from shapegym.rollouts.policy import FunctionPolicy, solver_of

LEVELS = [(name, one) for name in SHORTCUTS for one in ("tiny", "easy", "medium", "hard")]
LEVELS += [("Sat", "expert")]


def make(name, difficulty, **options):
    return gym.make(f"shapegym/{name}-v0", view="text", difficulty=difficulty, **options)


@pytest.mark.parametrize(("name", "difficulty"), LEVELS)
def test_every_level_can_be_won_and_no_held_out_one_is_trained_on(name, difficulty):
    env, seen = make(name, difficulty, reward="episodic"), []
    for seeds_of in (shapegym.training_seeds, shapegym.held_out_seeds):
        seeds = seeds_of(
            f"shapegym/{name}-v0", 150 if difficulty == "tiny" else 20, difficulty=difficulty
        )
        played = [rollout(env, solver_of(env), seed) for seed in seeds]
        assert [sum(one.rewards) for one in played] == pytest.approx([1.5] * len(seeds))
        seen.append({tuple(one.observations) for one in played})
    assert not seen[0] & seen[1] and len(seen[1]) > 10


@pytest.mark.parametrize("name", SHORTCUTS)
def test_pattern_matching_wins_the_easiest_level_and_not_the_hardest(name):
    assert success_rate(name, "tiny", 40) >= 0.75
    assert success_rate(name, "expert" if name == "Sat" else "hard", 40) <= 0.1


@pytest.mark.parametrize("name", SHORTCUTS)
def test_medium_is_the_default_and_arguments_replace_a_difficulty_s(name):
    plain = gym.make(f"shapegym/{name}-v0", view="text")
    assert make(name, "medium").reset(seed=3)[0] == plain.reset(seed=3)[0]
    assert make(name, "tiny", max_steps=77).unwrapped.core.resized(2).max_steps == 77


def test_hard_repair_follows_from_its_examples():
    def work_it_out(step):
        pattern = r"^(\d)  x = \(x (.) (\d)\).*may be ([\d or]+)(?:; should turn (\d+) into (\d+))?"
        for line, sign, has, options, x, y in re.findall(pattern, step.obs, re.M):
            if not x:
                return f"inspect {line}"
            (right,) = (k for k in options.split(" or ") if eval(f"({x}{sign}{k}) % 31") == int(y))
            if right != has:
                return f"edit {line} {right}"
        return "submit"

    env = make("Repair", "hard")
    assert all(rollout(env, FunctionPolicy(work_it_out), seed).success for seed in range(30))


def test_without_notes_the_numeric_view_of_quest_has_none_either():
    env = gym.make("shapegym/Quest-v0", difficulty="hard")
    assert not any(
        one["actions"][:4, :5].any() for one in rollout(env, solver_of(env), 0).observations
    )
