"""Past steps are rewarded as a frozen copy of the shaper rewards the same actions, played again."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from shapegym import InputError, Task
from shapegym.reward_specs import term_kinds
from shapegym.wrappers import vector
from shapegym.wrappers.episode_ends import OUTSTANDING
from shapegym.wrappers.reward_replay import RewardReplay
from tests.helpers import DOOR_KEY, one_term, slow_if
from tests.rollouts.own_envs import Race

FADING = {"start": 3, "end": 1, "steps": 400}
KINDS = [kind for kind in term_kinds() if kind != "verifier"]
DOORS = Task(DOOR_KEY, {"max_episode_steps": 14, "num_levels": 4})


def play(envs, actions):
    envs.reset(seed=0)
    return [envs.step(action) for action in actions]


def some_actions(envs, count):
    envs.reset(seed=0)
    envs.action_space.seed(0)
    actions = []
    for time in range(count):
        solves = hasattr(envs, "solver_actions") and time % 30 < 20
        actions.append(envs.solver_actions() if solves else envs.action_space.sample())
        envs.step(actions[-1])
    return actions


def check(make, spec, count=45, length=25):
    """Gives the replay, and how far the stored rewards had gone stale."""
    actions, replay = some_actions(make(), count), RewardReplay(make(), spec, length)
    stored = np.ravel([step[1] for step in play(replay, actions)])
    twin = vector.ShapeReward(make(), spec)
    twin.engine.load_state_dict(state := replay.engine.state_dict())
    twin.freeze()
    expected = np.ravel([step[1] for step in play(twin, actions)])
    kept = np.arange(replay.count - length * replay.num_envs, replay.count)
    if replay.needs_episodes:
        steps, rewards = replay.some_episodes(np.random.default_rng(0))
        assert len(set(steps)) == len(steps) > len(kept) / 3 and {*steps} <= {*kept}
    else:
        steps = np.random.default_rng(0).choice(kept, 4 * len(kept))
        rewards = replay.rewards_now(steps)
    np.testing.assert_allclose(rewards, expected[steps], rtol=1e-4, atol=1e-5)
    np.testing.assert_equal(replay.engine.state_dict(), state)
    assert not replay.engine.frozen
    return replay, abs(stored - expected)[steps].max()


@pytest.mark.parametrize("kind", slow_if(KINDS, "oni", "subgoals", "rubric"))
def test_every_kind_under_a_schedule(kind):
    check(
        lambda: DOORS.make_vector(3),
        one_term(kind=kind, **term_kinds()[kind].example | {"weight": FADING}),
    )


@pytest.mark.parametrize(
    ("term", "needs_episodes"),
    [
        ({"kind": "count", "over": ["x", "y"]}, False),
        ({"kind": "dense", "value": "k * (x - prev(x))"}, False),
        ({"kind": "potential", "value": "x", "weight": "k / 2"}, False),
        ({"kind": "dense", "value": "x", "normalise": "z"}, False),
        ({"kind": "dense", "value": "k * step"}, True),
        ({"kind": "dense", "value": lambda t: t["x"], "weight": FADING}, True),
        ({"kind": "dense", "value": 1, "weight": FADING, "gate": {"kind": "outcome"}}, True),
        ({"kind": "dense", "value": "x", "weight": FADING, "invariant": 2}, True),
        ({"kind": "rnd", "minus_previous": 0.5, "batch_size": 8}, True),
    ],
)
def test_what_goes_stale_is_recomputed_beside_what_does_not(term, needs_episodes):
    fixed = {"kind": "event", "when": "has_key"}
    spec = {"params": {"k": FADING}, "task_weight": 2, "terms": {"key": fixed, "t": term}}
    replay, staleness = check(lambda: DOORS.make_vector(3), spec)
    assert staleness > 0.01 and replay.needs_episodes == needs_episodes
    assert replay.engine.changing_terms() == ["t"]


def test_simulated_noise_is_not_drawn_again():
    spec = one_term(kind="verifier", **term_kinds()["verifier"].example)
    assert gym.make(DOOR_KEY, reward=spec).get_wrapper_attr("engine").changing_terms() == []


@pytest.mark.parametrize(
    ("env_id", "value"),
    [
        ("Taxi-v4", "info['action_mask'][1] + obs / 100"),
        ("Blackjack-v1", "obs[0] - prev(obs[0]) + action"),
        ("CartPole-v1", "obs[2] * action + terminated"),
    ],
)
def test_third_party_observations_and_infos(env_id, value):
    def make():
        copies = [lambda: gym.make(env_id, max_episode_steps=9)] * 3
        return SyncVectorEnv(copies, autoreset_mode=AutoresetMode.SAME_STEP)

    assert check(make, one_term(kind="dense", value=value, weight=FADING))[1] > 0.01


def test_a_spec_that_ends_episodes():
    spec = one_term(kind="potential", value="x", weight=FADING) | {"terminate": "has_key"}
    assert check(lambda: DOORS.make_vector(3), spec)[1] > 0.01


@pytest.mark.parametrize(
    "task", [Task("shapegym/Foraging-v0", {"max_episode_steps": 9}), Task(Race)]
)
@pytest.mark.parametrize("kind", ["count", "episode_count"])
def test_teams_that_share_and_agents_that_leave(task, kind):
    spec = one_term(kind=kind, weight=FADING, share=0.5)
    assert check(lambda: task.make_vector(2), spec)[1] > 0.01


def test_a_time_limit_that_was_taken_for_the_end_settles_both_potentials():
    terms = {"old": {"kind": "potential", "value": 2}}
    terms["new"] = {"kind": "potential", "value": 1, "weight": {"start": 9, "end": 5, "steps": 14}}
    replay = RewardReplay(DOORS.make_vector(1), {"gamma": 0.5, "terms": terms}, 20)
    assert OUTSTANDING in play(replay, [np.zeros(1, int)] * 14)[-1][4]["final_info"]
    assert replay.rewards_now(np.array([12, 13])).tolist() == [-3.5, -3.5]
    replay.settle(np.ones(1, bool))
    assert replay.rewards_now(np.array([12, 13])).tolist() == [-3.5, -7]


def test_a_buffer_that_holds_no_episode_s_start_is_refused():
    replay = RewardReplay(DOORS.make_vector(1), one_term(kind="rnd"), 3)
    play(replay, [np.zeros(1, int)] * 8)
    with pytest.raises(InputError, match="raise buffer_size"):
        replay.some_episodes(np.random.default_rng(0))
