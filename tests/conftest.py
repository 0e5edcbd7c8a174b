import os
import signal

import pytest
from hypothesis import settings

from tests.memory import unload_models

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test workers fill the cores
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ["SHAPEGYM_LLM_MODEL"] = "google/flan-t5-base"  # for judges; writers name their own
for _name in ("SHAPEGYM_LLM_SERVER", "SHAPEGYM_PROMPTS", "SHAPEGYM_LLM_KEY", "OPENAI_API_KEY"):
    os.environ.pop(_name, None)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    os.environ["SHAPEGYM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_works():
    """A shell's background job ignores Ctrl-C, and so would every process that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="module")
def _models_are_unloaded():
    yield
    unload_models()


@pytest.fixture
def press():
    """Queues key presses for the pygame window that the test is about to open."""
    import pygame

    def post(*names):
        pygame.display.init()
        for name in names:
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.key.key_code(name)))

    return post


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A faulty server on loopback, which every model in the test is sent to."""
    from tests.llm.faulty_server import FaultyServer

    with FaultyServer() as running:
        monkeypatch.setenv("SHAPEGYM_LLM_SERVER", running.url)
        monkeypatch.setenv("SHAPEGYM_LLM_MODEL", "scripted")
        monkeypatch.setenv("SHAPEGYM_CACHE", str(tmp_path / "cache"))
        yield running
