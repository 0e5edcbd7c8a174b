"""The commands agree with each other."""

import subprocess
import sys

import pytest
import typer

from shapegym.cli import app

COMMANDS = dict(typer.main.get_command(app).commands)
COMMANDS |= {f"learn {name}": one for name, one in COMMANDS.pop("learn").commands.items()}
GO_TOGETHER = {
    "env": {"--env-arg"},
    "--env": {"--env-arg"},
    "--steps": {"--set", "--out", "--success"},
    "--algo": {"--device"},
    "--model": {"--server", "--max-calls", "--max-tokens", "--timeout"},
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_flag_brings_its_companions(name):
    own = {parameter.opts[0] for parameter in COMMANDS[name].params}
    own -= {"--env", "--algo"} if name == "report" else set()  # there they filter stored results
    own -= {"--model"} if "--algo" in own else set()  # a model that is trained runs in process
    assert {"--json"}.union(*(GO_TOGETHER.get(flag, ()) for flag in own)) <= own


def test_help_loads_nothing_heavy():
    line = [sys.executable, "-X", "importtime", "-m", "shapegym", "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    loaded = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "typer" in loaded and "audit" in done.stdout
    assert not loaded & {"torch", "mujoco", "numba", "scipy", "pydantic", "matplotlib", "pygame"}
