"""``shapegym schema``."""

from shapegym.cli.options import Json
from shapegym.cli.output import print_json


def schema(as_json: Json = True) -> None:
    """Print the JSON Schema of reward specs, for editors."""
    from shapegym.reward_specs.json_schema import json_schema

    print_json(json_schema())
