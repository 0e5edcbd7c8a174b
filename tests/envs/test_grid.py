import copy
import heapq

import gymnasium as gym
import minigrid
import numpy as np
import pygame
import pytest

from shapegym import InputError
from shapegym.envs.grid.tasks import GRID_TASKS
from shapegym.wrappers import AddSignals, ShapeReward
from tests.helpers import DOOR_KEY, episode

pytestmark = pytest.mark.filterwarnings("ignore:.*is out of date")
gym.register_envs(minigrid)


@pytest.mark.parametrize("name", [k for k, task in GRID_TASKS.items() if not task.generator])
def test_matches_the_real_minigrid_at_every_step(name):
    ours = gym.make(f"shapegym/{name}", time_discounted=True)
    real = AddSignals(gym.make(f"MiniGrid-{name}"))
    assert ours.unwrapped.core.max_steps == real.unwrapped.max_steps
    rng = np.random.default_rng(0)
    for seed, solving in [(0, 25), (None, 999), (2, 0), (3, 12)]:
        mine, theirs = ours.reset(seed=seed), real.reset(seed=seed)
        for step in range(130):
            np.testing.assert_equal(mine[0]["image"], theirs[0]["image"])
            assert mine[0]["direction"] == theirs[0]["direction"]
            assert mine[1:-1] == theirs[1:-1]
            assert mine[-1]["signals"].items() <= theirs[-1]["signals"].items()
            if any(mine[2:4]):
                break
            action = ours.unwrapped.solver_action() if step < solving else rng.integers(7)
            mine, theirs = ours.step(action), real.step(action)


def shortest_path(env, is_target):
    """Dijkstra over the real MiniGrid objects, forwards, with the documented costs."""
    queue, seen = [(0, *map(int, env.agent_pos), int(env.agent_dir))], set()
    while True:
        cost, x, y, facing = heapq.heappop(queue)
        if is_target(env.grid.get(x, y)):
            return cost
        if (x, y, facing) in seen:
            continue
        seen.add((x, y, facing))
        for turn in (1, 3):
            heapq.heappush(queue, (cost + 1, x, y, (facing + turn) % 4))
        dx, dy = [(1, 0), (0, 1), (-1, 0), (0, -1)][facing]
        thing = env.grid.get(x + dx, y + dy)
        if thing is None or is_target(thing) or getattr(thing, "is_open", False):
            heapq.heappush(queue, (cost + 1, x + dx, y + dy, facing))
        elif thing.type in ("door", "key", "ball", "box"):
            heapq.heappush(
                queue, (cost + (2 if thing.type == "door" else 9), x + dx, y + dy, facing)
            )


@pytest.mark.parametrize(
    "name", ["DoorKey-8x8-v0", "LavaCrossingS9N3-v0", "MultiRoom-N6-v0", "FourRooms-v0"]
)
def test_path_distances_match_dijkstra(name):
    ours, real = gym.make(f"shapegym/{name}"), gym.make(f"MiniGrid-{name}").unwrapped
    rng = np.random.default_rng(0)
    for seed in range(3):
        info, _ = ours.reset(seed=seed)[1], real.reset(seed=seed)
        for _ in range(60):
            for target in ("goal", "key", "door"):
                if f"dist_to_{target}" in info["signals"] and not (
                    target == "key" and real.carrying
                ):
                    expected = shortest_path(real, lambda t, kind=target: t and t.type == kind)
                    assert info["signals"][f"dist_to_{target}"] == expected
            action = ours.unwrapped.solver_action() if rng.random() < 0.4 else rng.integers(7)
            *_, ended, _, info = ours.step(action)
            real.step(action)
            if ended:
                break


def test_the_key_signals_follow_the_right_key_out_of_its_box():
    for seed in range(5):
        signals = [
            step[4]["signals"]
            for step in episode(gym.make("shapegym/ObstructedMaze-2Dlh-v0"), seed)
        ]
        story = [(s["key_in_box"], s["has_key"], s["door_locked"]) for s in signals]
        assert list(dict.fromkeys(story))[-4:] == [(0, 0, 1), (0, 1, 1), (0, 1, 0), (0, 0, 0)]


def test_captions_tell_the_story():
    env = gym.make(DOOR_KEY)
    told = [step[4]["caption"] for step in episode(env, 1)]
    events = [caption for caption in told if not caption.startswith(("turned", "moved"))]
    assert events == ["picked up the yellow key", "unlocked the yellow door", "reached the goal"]
    env = gym.make("shapegym/Empty-5x5-v0")
    env.reset()
    told = [env.step(action)[4]["caption"] for action in (0, 2, 4, 1, 2)]
    assert told == [
        "turned left",
        "bumped into a wall",
        "did nothing",
        "turned right",
        "moved forward",
    ]


def test_success_gives_the_same_reward_after_idling():
    env = gym.make(DOOR_KEY)
    env.reset(seed=0)
    for _ in range(100):
        env.step(6)
    while not (step := env.step(env.unwrapped.solver_action()))[2]:
        assert step[1] == 0
    assert step[1] == 1


@pytest.mark.parametrize(
    "env_id",
    [
        "MiniGrid-Fetch-5x5-N2-v0",
        "MiniGrid-Dynamic-Obstacles-5x5-v0",
        "MiniGrid-GoToDoor-5x5-v0",
        "BabyAI-GoToRedBall-v0",
        "BabyAI-PickupLoc-v0",
    ],
)
def test_other_minigrid_ids_get_signals_and_presets(env_id):
    env = ShapeReward(gym.make(env_id), "potential")
    distance = env.reset(seed=0)[1]["signals"]["dist_to_goal"]
    assert 0 < distance < 30
    twin = copy.deepcopy(env)
    _, reward, *_, info = env.step(0)
    assert reward == pytest.approx(
        0.99 * (1 - info["signals"]["dist_to_goal"] / 40) - (1 - distance / 40)
    )
    assert twin.step(0)[1] == reward


def test_the_human_window_shows_the_frame():
    shown, drawn = (
        gym.make("shapegym/FourRooms-v0", render_mode=m) for m in ("human", "rgb_array")
    )
    shown.reset(seed=0), drawn.reset(seed=0)
    window = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    np.testing.assert_equal(window, drawn.render())
    shown.close()


@pytest.mark.parametrize("action", [7, -1, 1.5, np.nan, "left", [1, 2], None])
def test_bad_actions_are_refused(action):
    env, envs = gym.make(DOOR_KEY).unwrapped, gym.make_vec(DOOR_KEY, 2, num_levels=2)
    env.reset(), envs.reset()
    with pytest.raises(InputError, match="action"):
        env.step(action)
    with pytest.raises(InputError, match="action"):
        envs.step([action, action])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_step": 5}, "Did you mean 'max_steps'"),
        ({"max_steps": 0}, "positive whole number"),
        ({"num_levels": 0}, "positive whole number"),
        ({"split": "test"}, "'train' or 'eval'"),
        ({"autoreset_mode": "same_step"}, "Did you mean 'SameStep'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        gym.make_vec(DOOR_KEY, 2, **settings)


def test_no_view_from_the_memory_task_s_junction_tells_which_arm_wins():
    """Every state that can be reached is listed, so nothing can carry the cue there."""
    core, views = gym.make_vec("shapegym/Memory-v0", 7).unwrapped.core, {}
    for seed in range(30):
        level = core.generate(np.random.default_rng(seed))
        queue, seen = [level], {level.tobytes()}
        for state in queue:
            core.load(np.arange(7), state)
            view = core.observe()[0]
            _, ends, _, wins = core.advance(np.arange(7), np.ones(7, bool))
            if ends.any():
                key = view["image"][0].tobytes(), view["direction"][0]
                views.setdefault(key, set()).add(bool(wins.any()))
                assert core.captions()[2] == f"reached the {'' if wins.any() else 'wrong '}goal"
            new = {
                one.tobytes(): one for one in core.snapshot()[~ends] if one.tobytes() not in seen
            }
            queue += new.values()
            seen |= new.keys()
        assert all((state[:-3] == level[:-3]).all() for state in queue)
    assert views and all(outcomes == {False, True} for outcomes in views.values())
