"""Several folders of results as one benchmark, and parts of it. Unequal experiments are refused."""

import json
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import Any

from shapegym.benchmark.listings import Listing, is_published, listing_of, published_listing
from shapegym.benchmark.results import Benchmark, read_benchmark
from shapegym.envs.catalog import TASKS
from shapegym.errors import InputError, suggest
from shapegym.experiments.folder import SOURCE_CODE

Cell = dict[str, Any]  # as a listing has it
_NOT_THE_TASK = ("spec", "seed", "settings", SOURCE_CODE)


def merge(
    folders: Sequence[str | PathLike[str]],
    *,
    environments: Sequence[str] = (),
    rewards: Sequence[str] = (),
    algorithms: Sequence[str] = (),
) -> Benchmark:
    """The runs of several folders, and of the published results that they name or ran against.

    Published results count only for the tasks and algorithms that the folders have. The filters
    are names or patterns such as ``DoorKey*``, and one that starts with ``!`` excludes.
    """
    if isinstance(folders, str | PathLike) or not folders:
        raise InputError("give a list of at least one folder")
    own = {str(folder): listing_of(folder) for folder in folders if not is_published(folder)}
    names = [str(folder) for folder in folders if is_published(folder)]
    names += [
        listing.record["against"] for listing in own.values() if listing.record.get("against")
    ]
    filters = {"environment": environments, "reward": rewards, "algorithm": algorithms}
    cells: list[Cell] = []
    listings = own | {name: published_listing(name) for name in names}
    _require_matches([cell for one in listings.values() for cell in one.cells], filters)
    for name, listing in listings.items():
        chosen = [cell | {"from": name} for cell in listing.cells if _is_chosen(cell, filters)]
        if name in names and cells:
            chosen = published_for(cells, chosen, name)
        cells = _joined(chosen, cells) if name in names else _joined(cells, chosen)
    if not cells:
        raise InputError("the filters leave no results")
    records = [listing.record for listing in listings.values()]
    record = records[0] | {"command": "; ".join(one.get("command", "") for one in records)}
    return read_benchmark(Path(folders[0]), Listing(record, cells))


def published_for(own: list[Cell], published: list[Cell], name: str) -> list[Cell]:
    """The published cells of the tasks and algorithms in ``own``, which may have no others."""
    learners = {(cell["env"], cell["algo"]): cell["learner"] for cell in published}
    for cell in own:
        if (learner := learners.get((cell["env"], cell["algo"]))) is None:
            raise InputError(
                f"the published {name} results have no {cell['algo']} runs on {cell['env']}, so "
                f"they cannot be compared with {cell['from']}"
            )
        cell["learner"] = learner
    shared = {_arena(cell) for cell in own}
    return [cell for cell in published if _arena(cell) in shared]


def require_comparable(first: list[Cell], second: list[Cell]) -> None:
    """Where both ran one task and learner, each of ``second`` must match one of ``first``."""
    for cell in second:
        same_task = [other for other in first if other["env"] == cell["env"]]
        for others, describe in (
            (same_task, _task),
            ([other for other in same_task if _arena(other) == _arena(cell)], _training),
        ):
            found = [list(_differences(describe(other), describe(cell))) for other in others]
            if found and (fewest := min(found, key=len)):
                raise InputError(
                    f"{others[0]['from']} and {cell['from']} cannot be compared on {cell['env']} "
                    f"({cell['reward']}, {cell['learner']}): {'; '.join(fewest[:5])}"
                )
        for other in same_task if cell["request"]["env_id"] not in TASKS else ():
            mine, theirs = (one["request"].get(SOURCE_CODE, {}) for one in (cell, other))
            for module in (m for m in mine if theirs.get(m, mine[m]) != mine[m]):
                raise InputError(
                    f"{other['from']} and {cell['from']} ran different code in {module}"
                )


def is_same_reward(first: Cell, second: Cell) -> bool:
    """Whether two cells have one spec."""
    specs = ({**cell["request"]["spec"], "description": None} for cell in (first, second))
    return len({json.dumps(spec, sort_keys=True) for spec in specs}) == 1


def place_of(cell: Cell) -> tuple[str, ...]:
    """What a report knows a cell by."""
    return *_arena(cell), cell["reward"]


def _arena(cell: Cell) -> tuple[str, str]:
    return cell["env"], cell["learner"]


def _task(cell: Cell) -> dict[str, Any]:
    return {k: v for k, v in cell["request"].items() if k not in (*_NOT_THE_TASK, "algo")}


def _training(cell: Cell) -> dict[str, Any]:
    asked = cell["request"]
    own = {"algo": asked["algo"], "gamma": asked["spec"].get("gamma")}
    return asked["settings"] | own | {"tuning": cell.get("tuning")}


def _differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> Iterator[str]:
    for key in first | second:  # type: ignore[operator]
        one, other = first.get(key), second.get(key)
        if isinstance(one, dict) and isinstance(other, dict):
            yield from (f"{key}.{text}" for text in _differences(one, other))
        elif one != other:
            yield f"{key} is {_shown(one)} in the first and {_shown(other)} in the second"


def _shown(value: Any) -> str:
    return "not set" if value is None else f"{value!r:.60}"


def _joined(first: list[Cell], second: list[Cell]) -> list[Cell]:
    """A cell that both have gets the seeds of both."""
    require_comparable(first, second)
    cells = {place_of(cell): cell for cell in first}
    for cell in second:
        if (other := cells.setdefault(place_of(cell), cell)) is cell:
            continue
        is_same = _training(cell) == _training(other) and cell.get("chosen") == other.get("chosen")
        if not (is_same and is_same_reward(cell, other)):
            raise InputError(
                f"{other['from']} and {cell['from']} have different rewards or settings under the "
                f"name {cell['reward']!r} on {cell['env']}; rename one in its suite"
            )
        done = {seed: run for seed, run in other["found"].items() if run and "steps" in run}
        cells[place_of(cell)] = other | {"found": other["found"] | cell["found"] | done}
    return list(cells.values())


def _names(cell: Cell, kind: str) -> list[str]:
    names = {
        "environment": [cell["env"], cell["request"]["env_id"]],
        "reward": [cell["reward"], cell["reward"].partition(", ")[0]],
        "algorithm": [cell["learner"], cell["learner"].partition(", ")[0], cell["algo"]],
    }
    return names[kind]


def _matches(cell: Cell, kind: str, pattern: str) -> bool:
    pattern = pattern.removeprefix("!").lower()
    return any(pattern == n.lower() or fnmatchcase(n.lower(), pattern) for n in _names(cell, kind))


def _is_chosen(cell: Cell, filters: Mapping[str, Sequence[str]]) -> bool:
    for kind, patterns in filters.items():
        wanted = [_matches(cell, kind, one) for one in patterns if not one.startswith("!")]
        if wanted and not any(wanted):
            return False
        if any(_matches(cell, kind, one) for one in patterns if one.startswith("!")):
            return False
    return True


def _require_matches(cells: list[Cell], filters: Mapping[str, Sequence[str]]) -> None:
    for kind, patterns in filters.items():
        if isinstance(patterns, str):
            raise InputError(f"give a list of {kind}s, not {patterns!r}")
        for one in (p for p in patterns if not any(_matches(cell, kind, p) for cell in cells)):
            known = dict.fromkeys(_names(cell, kind)[0] for cell in cells)
            raise InputError(f"no {kind} matches {one!r}. {suggest(one, known)}")
