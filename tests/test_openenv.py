"""OpenEnv's real server and client, over loopback."""

import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import gymnasium as gym
import pytest
import uvicorn
from openenv.core import GenericEnvClient
from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app

from shapegym import InputError, Task, held_out_seeds
from shapegym.audit import audit
from shapegym.serving import create_app
from tests.helpers import one_term

QUEST, TAKEN_IN = "shapegym/Quest-v0", "shapegym/OpenEnv-v0"
TINY = {"view": "text", "difficulty": "tiny"}


@contextmanager
def running(app):
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(0.01)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


@pytest.fixture(scope="module")
def ours():
    with running(create_app(QUEST, "episodic", env_kwargs=TINY)) as url:
        yield url


def test_clients_at_once_each_get_what_the_wrapper_gives(ours):
    envs = [gym.make(QUEST, reward="episodic", **TINY) for _ in range(2)]
    with GenericEnvClient(ours).sync() as first, GenericEnvClient(ours).sync() as second:
        pairs = list(zip(envs, (first, second), strict=True))
        for seed, (env, client) in enumerate(pairs):
            assert client.reset(seed=seed).observation["text"] == env.reset(seed=seed)[0]
        for env, client in pairs * 3:
            reply = f"<think>So</think><answer>{env.unwrapped.solver_action()}</answer>"
            (text, reward, ended, _, info), got = env.step(reply), client.step({"reply": reply})
            assert (got.observation["text"], got.reward, got.done) == (text, reward, ended)
            assert got.observation["reward_terms"] == info["reward_terms"]
        assert got.observation["is_success"] and first.state()["step_count"] == 3
        with pytest.raises(RuntimeError, match="reset first"):
            first.step({"reply": "cook"})


def test_a_time_limit_and_a_huge_reply_come_through_our_own_adapter(ours):
    spec = one_term(kind="dense", value="len(reply) * invalid")
    with gym.make(TAKEN_IN, url=ours, reward=spec) as env:
        env.reset(seed=held_out_seeds(QUEST, 1, **TINY)[0])
        steps = [env.step("é" * size)[1:4] for size in (1, 2, 3, 2**20)]
    assert steps == [(1, False, False), (2, False, False), (3, False, False), (2**20, False, True)]


class Guess(Action):
    number: int


class Hint(Observation):
    hint: str
    distance: int


class HigherOrLower(Environment):
    """As somebody else would write one. A guess of 0 gives up."""

    SUPPORTS_CONCURRENT_SESSIONS = True
    state = property(lambda self: State())

    def reset(self, seed=None, episode_id=None, **more):
        self.hidden = (seed or 0) % 3 + 1
        return Hint(
            hint="Guess from 0 to 3 or give 1 or 2", distance=3, metadata={"success": False}
        )

    def step(self, action, timeout_s=None, **more):
        gap = abs(action.number - self.hidden)
        ends = {"done": not gap or not action.number, "reward": float(not gap)}
        return Hint(hint="try 1 2 3", distance=gap, metadata={"success": not gap}, **ends)


@pytest.fixture(scope="module")
def theirs():
    with running(create_fastapi_app(HigherOrLower, Guess, Hint, 8)) as url:
        yield url


def test_another_s_environment_is_shaped(theirs):
    spec = one_term(1, kind="potential", value="-info['distance']")
    with gym.make(TAKEN_IN, url=theirs, reward=spec, max_steps=9) as env:
        assert env.reset(seed=2)[0].endswith("\ndistance: 3")
        assert env.step("I say \\boxed{1}")[1:3] == (1, False)
        text, reward, *_ = env.step("seven")
        assert text.startswith("That is not an action. Its form is: integer") and reward == 0
        assert "ambiguous" in env.step("Action: 2\nAction: 3")[0]
        assert env.step('{"number": 3}')[1:3] == (3, True)


def test_another_s_environment_is_audited(theirs):
    options = {"env_kwargs": {"url": theirs, "max_steps": 6}, "levels": 2, "seconds": 2}
    report = audit(TAKEN_IN, one_term(kind="dense", value=0.5), repair=False, **options)
    assert "failure_outranks_success" in [one.kind for one in report.faults]


def test_bad_input_names_its_cause(theirs):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        closed = f"http://127.0.0.1:{unused.getsockname()[1]}"
    for options, message in (
        ({"url": closed}, "no OpenEnv server answers"),
        ({"url": "localhost:8000"}, "should be like"),
        ({"url": theirs, "action_field": "nmber"}, "Did you mean 'number'"),
    ):
        with pytest.raises(InputError, match=message):
            gym.make(TAKEN_IN, **options)
    with pytest.raises(InputError, match="only a task with text"):
        create_app("CartPole-v1")


def test_the_command_listens_on_loopback():
    line = [sys.executable, "-m", "shapegym", "serve", "shapegym/Sat-v0", "--port", "0", "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            with GenericEnvClient(url).sync() as client:
                assert "Unsatisfied" in client.reset().observation["text"]
        finally:
            server.terminate()
    assert url.startswith("http://127.0.0.1:")


def test_a_stored_file_connects_to_no_server(theirs, monkeypatch):
    monkeypatch.setattr("shapegym.rollouts.sources._given", {})
    stored = Task.from_record({"env_id": TAKEN_IN, "env_kwargs": {"url": theirs}}, "run.json")
    with pytest.raises(InputError, match="connects to none"):
        stored.make()
    with stored.on(TAKEN_IN).open() as env:
        assert "Guess" in env.reset(seed=0)[0]


class Shell(Action):
    command: str
    times: int


class Echo(HigherOrLower):
    SUPPORTS_CONCURRENT_SESSIONS = False

    def step(self, action, timeout_s=None, **more):
        return Hint(hint=action.command * action.times, distance=0, done=True)


def test_a_server_with_several_fields_and_one_session():
    with running(create_fastapi_app(Echo, Shell, Hint)) as url:
        with gym.make(TAKEN_IN, url=url, observation_field="hint") as env:
            env.reset(seed=0)
            assert '{"command": "string", "times": "integer"}' in env.step("ls")[0]
            assert (
                env.step('<think>{</think><answer>{"command": "a", "times": 2}</answer>')[0] == "aa"
            )
        options = {"env_kwargs": {"url": url, "max_steps": 2}, "levels": 1, "seconds": 1}
        assert audit(TAKEN_IN, one_term(kind="event", value=1), **options).verdict == "ineffective"
