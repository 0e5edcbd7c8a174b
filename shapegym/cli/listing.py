"""``shapegym list``."""

from shapegym.cli.options import Json
from shapegym.cli.output import print_json, print_table
from shapegym.envs.catalog import GAMES, TASKS


def list_environments(as_json: Json = False) -> None:
    """List the environments."""
    entries = (TASKS | GAMES).values()
    rows = [{"id": t.id, "family": t.family, "description": t.description} for t in entries]
    if as_json:
        print_json({"environments": rows})
    else:
        print_table(["id", "family", "task"], (list(row.values()) for row in rows))
