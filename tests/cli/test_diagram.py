import json

import numpy as np
import pytest
from PIL import Image

OFFICE = "--env shapegym/OfficeCoffee-v0"


def test_draws_and_describes_a_machine(shapegym, tmp_path):
    facts = json.loads(shapegym(f"diagram machine {OFFICE} --out m.png --json").out)
    states, edges = facts["machines"]["errand"].values()
    potentials = {state["name"]: state["potential"] for state in states}
    assert potentials == {"u0": -0.9, "u1": -1, "done": 0, "failed": 0}
    assert {"from": "u0", "to": "u1", "when": "at_coffee and not at_plant", "reward": 0} in edges
    assert np.asarray(Image.open(tmp_path / "m.png")).std() > 0
    shapegym(f"diagram machine {OFFICE} --out m.svg")
    assert "<svg" in (tmp_path / "m.svg").read_text()


@pytest.mark.parametrize(
    ("spec", "out", "message"),
    [
        ("dense", "m.png", "no term of the kind 'machine'"),
        ("machine", "m.txt", ".png or .svg"),
        ("machine", "missing/m.png", "cannot write"),
    ],
)
def test_bad_input(shapegym, spec, out, message):
    error = shapegym(f"diagram {spec} {OFFICE} --out {out}", code=2).err
    assert message in error and len(error.splitlines()) == 1
