import sys

import pytest

from shapegym.cli import main


@pytest.fixture
def shapegym(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        monkeypatch.setattr(sys, "argv", ["shapegym", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        assert stop.value.code == code, output.err
        return output

    return run
