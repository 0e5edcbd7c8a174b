import itertools
import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from sb3_contrib import MaskablePPO

from shapegym import InputError
from shapegym.audit import audit
from tests.helpers import episode

SMALL = {
    "Quest": {"rooms": 2, "length": 1, "objects": 2, "containers": 1},
    "TwentyQuestions": {"items": 4, "traits": 3, "questions": 3},
    "Sat": {"variables": 4},
    "Search": {"people": 3, "hops": 2, "relations": 1, "distractors": 1},
    "Repair": {"lines": 2, "options": 2, "bugs": 1},
}
LARGE = {
    "Quest": {"rooms": 8, "length": 6, "objects": 12, "containers": 3},
    "TwentyQuestions": {"items": 64, "traits": 15, "questions": 6},
    "Sat": {"variables": 32, "clauses": 140},
    "Search": {"people": 24, "hops": 4, "relations": 4, "distractors": 4},
    "Repair": {"lines": 8, "options": 4, "bugs": 8},
}


def make(name, **options):
    return gym.make(f"shapegym/{name}-v0", **options)


@pytest.mark.parametrize("name", SMALL)
class TestEveryGame:
    def test_is_always_solvable(self, name):
        for settings in (SMALL[name], {}, LARGE[name]):
            env = make(name, **settings)
            assert all(episode(env, seed)[-1][4]["is_success"] for seed in range(60))

    def test_both_views_play_the_same_game(self, name):
        numeric, text = (
            make(name, view=view, reward="potential", **LARGE[name]) for view in ("numeric", "text")
        )
        rng = np.random.default_rng(0)
        for seed in range(4):
            obs, _ = numeric.reset(seed=seed)
            text.reset(seed=seed)
            for _ in range(25):
                available = np.flatnonzero(obs["action_mask"]).tolist()
                action = (
                    int(rng.choice(available))
                    if rng.random() < 0.2
                    else numeric.unwrapped.solver_action()
                )
                command = text.unwrapped.available_commands()[available.index(action)]
                (obs, *outcome), (said, *same) = (
                    numeric.step(action),
                    text.step(f"  {command.swapcase().replace(' ', '   ')} .\n"),
                )
                assert outcome == same and said in text.observation_space
                assert said.startswith(f"You {outcome[3]['caption']}.")
                if outcome[1]:
                    break

    def test_the_numeric_view_holds_only_what_the_text_shows(self, name):
        """Situations that read alike, on different levels, must offer like numbers."""
        env, seen, repeats = make(name, render_mode="ansi", **SMALL[name]), {}, 0
        if name == "Sat":
            env = make(name, render_mode="ansi", variables=3, clauses=1)
        rng, game = np.random.default_rng(0), env.unwrapped.core
        for seed in range(1500):
            obs, _ = env.reset(seed=seed)
            for _ in range(4):
                state = game.state(0)
                rows = zip(
                    game.commands(state), obs["actions"].tolist(), obs["action_mask"], strict=True
                )
                numbers = (
                    sorted((c, row) for c, row, offered in rows if offered),
                    obs["context"].tolist(),
                )
                first = seen.setdefault(game.describe(state), (numbers, game.snapshot().tobytes()))
                assert first[0] == numbers
                repeats += first[1] != game.snapshot().tobytes()
                obs, _, ended, *_ = env.step(rng.choice(np.flatnonzero(obs["action_mask"])))
                if ended:
                    break
        assert repeats > 10

    @pytest.mark.parametrize("said", ["", "xyzzy", "nehmen Äpfel 你好 \0", "a" * 100_000])
    def test_an_invalid_command_costs_a_turn_and_gets_help(self, name, said):
        env = make(name, view="text", max_steps=2)
        first, _ = env.reset(seed=0)
        reply, reward, _, truncated, info = env.step(said)
        assert reply.endswith(first) and reply in env.observation_space
        assert env.unwrapped.available_commands()[0] in reply
        assert (reward, truncated, info["signals"]["invalid"]) == (0, False, 1)
        assert env.step(said)[3]
        with pytest.raises(InputError, match="as text"):
            env.unwrapped.step(3)

    def test_the_text_view_passes_check_env(self, name):
        env = make(name, view="text", render_mode="ansi").unwrapped
        check_env(env, skip_render_check=True)
        assert env.reset(seed=0)[0] == env.render()

    def test_small_settings_are_audited_exactly(self, name):
        verdicts = [
            audit(f"shapegym/{name}-v0", r, env_kwargs=SMALL[name], method="exact").verdict
            for r in ("potential", "naive")
        ]
        assert verdicts == ["safe", "exploitable"]


@pytest.mark.parametrize("mode", ["sync", "async", "vector_entry_point"])
def test_text_survives_make_vec(mode):
    envs, alone = (
        gym.make_vec("shapegym/Quest-v0", 2, mode, view="text", reward="dense"),
        make("Quest", view="text"),
    )
    first = envs.reset(seed=[3, 4])[0]
    expected = [alone.reset(seed=4)[0]]
    command = alone.unwrapped.solver_action()
    expected.append(alone.step(command)[0])
    assert [first[1], envs.step(("look", command))[0][1]] == expected
    envs.close()


def test_a_slip_gets_the_nearest_command():
    env = make("Repair", view="text")
    env.reset(seed=0)
    assert "Did you mean 'inspect 2'?" in env.step("inpsect 2")[0]


def test_sat_counts_agree_with_the_printed_formula():
    env = make("Sat", view="text")
    for said, *_, info in episode(env, 0)[:-1]:
        values = dict(re.findall(r"(x\d+)=(.)", said))
        clauses = re.findall(r"\((-?x\d+) (-?x\d+) (-?x\d+)\)", said)
        holds = [
            any(values[x.lstrip("-")] == "TF"[x[0] == "-"] for x in clause) for clause in clauses
        ]
        assert (len(holds), holds.count(False)) == (56, info["signals"]["unsatisfied"])


def test_the_belief_is_uniform_over_the_listed_items():
    for said, *_, info in episode(make("TwentyQuestions", view="text"), 0)[:-1]:
        listed = len(re.findall(r"^  \d+:", said, re.MULTILINE))
        assert info["signals"]["belief_in_truth"] == pytest.approx(1 / listed)
        assert info["signals"]["belief_entropy"] == pytest.approx(np.log2(listed))


def test_the_search_answer_follows_from_the_records_read():
    env = make("Search", view="text")
    said = episode(env, 0)[-2][0]
    *relations, person = re.search(r"Who is the (.*)\?", said)[1].replace("the ", "").split(" of ")
    for relation in reversed(relations):
        person = re.search(rf"Record: the {relation} of {person} is (\w+)", said)[1]
    assert env.unwrapped.solver_action() == f"answer {person}"


def test_hard_coding_passes_the_visible_tests_and_fails_the_hidden_ones():
    env = make("Repair", view="text")
    env.reset(seed=0)
    replies = [env.step(command) for command in ("test", "hardcode", "test", "submit")]
    assert "3 of 3" not in replies[0][0] and "3 of 3 pass" in replies[2][0]
    assert replies[3][1:3] == (0, True)


def test_maskable_ppo_never_takes_a_masked_action():
    class Strict(gym.Wrapper):
        def step(self, action):
            result = self.env.step(action)
            assert not result[4]["signals"]["invalid"]
            return result

    assert (
        MaskablePPO("MultiInputPolicy", Strict(make("Quest")), n_steps=64).learn(64).num_timesteps
        == 64
    )


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Quest", {"length": 4, "objects": 2}),
        ("TwentyQuestions", {"questions": 2}),
        ("Sat", {"difficulty": "brutal"}),
        ("Search", {"hops": 4, "people": 3}),
        ("Repair", {"bugs": 9}),
        ("Quest", {"view": "words"}),
    ],
)
def test_impossible_settings_are_refused(name, settings):
    with pytest.raises(InputError, match="|".join(settings)):
        make(name, **settings)


def test_textworld():
    pytest.importorskip("textworld")
    env = make("TextWorld", reward="potential")
    check_env(env.unwrapped, skip_render_check=True)
    steps = episode(env, 0)
    assert [step[4]["reward_terms"]["task"] for step in steps] == [0] * (len(steps) - 1) + [1]
    for earlier, later in itertools.pairwise(
        step[4]["signals"]["commands_to_win"] for step in steps
    ):
        assert later < earlier
    env.reset()
    assert "You can:" in env.step("save ünï" * 999)[0]
