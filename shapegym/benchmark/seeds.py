"""The seeds of a suite, and other lists that may not repeat a value."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from shapegym.errors import SpecError
from shapegym.reward_specs.fields import Count, to_number

_MOST_SEEDS = 100_000


def distinct(values: list[Any], advice: str = "") -> list[Any]:
    """``values``, if none is there twice."""
    seen = set()
    for value in values:
        if value in seen:
            raise SpecError(f"{value!r} is there twice{advice}")
        seen.add(value)
    return values


def _to_seeds(value: Any) -> Any:
    if isinstance(value, list):
        return value
    if not (count := to_number(value)).is_integer() or not 0 < count <= _MOST_SEEDS:
        raise SpecError(
            f"should be a list of seeds, or a count from 1 to {_MOST_SEEDS}, not {value}"
        )
    return list(range(int(count)))


def _check_seeds(seeds: list[int]) -> list[int]:
    if max(seeds) >= 2**32:
        raise SpecError(f"a seed lies between 0 and 2**32 - 1, not {max(seeds)}")
    return distinct(seeds)


Seeds = Annotated[
    list[Count], Field(min_length=1), BeforeValidator(_to_seeds), AfterValidator(_check_seeds)
]
