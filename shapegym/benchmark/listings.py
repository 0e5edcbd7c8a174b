"""What a benchmark, a comparison, a run or published results hold, in one plain form."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from shapegym._util.files import read_json, write_json
from shapegym.agents import Run
from shapegym.benchmark.comparison import THRESHOLD, load_comparison
from shapegym.benchmark.suite import SHIPPED, published_names, short_name
from shapegym.errors import InputError
from shapegym.experiments.formats import BENCHMARK, COMPARISON, RUN

RESULTS, RUNS, EXTRAS = "results", "runs", "extras"
SERIES = ("success_rate", "task_return", "shaped_return")


class Listing(NamedTuple):
    """A record, and its cells. Each cell has ``found``: by seed, a stored run or None."""

    record: dict[str, Any]
    cells: list[dict[str, Any]]


def _curves(run: Run) -> dict[str, Any]:
    points = run.curve.values()
    data: dict[str, Any] = {"steps": list(run.curve), "seconds": run.seconds, "device": run.device}
    data |= {name: [getattr(point, name) for point in points] for name in SERIES}
    data["terms"] = {name: [point.terms[name] for point in points] for name in run.final.terms}
    data |= {"divergence": asdict(run.divergence)} if run.divergence else {}
    data |= {"success_goes_by_return": True} if run.final.success_goes_by_return else {}
    return data | {"versions": run.versions}


def store(folder: Path, identity: str, outcome: Run | Exception) -> None:
    """Write one run's curves, or why it failed, in one step."""
    data = (
        _curves(outcome)
        if isinstance(outcome, Run)
        else {"error": f"{type(outcome).__name__}: {outcome}"}
    )
    path = folder / RESULTS / f"{identity}.json"
    write_json(path, {"format_version": BENCHMARK.version, **data}, None)


def stored(folder: Path, identity: str | None) -> dict[str, Any] | None:
    """What :func:`store` wrote, if it did. A run that awaits its tuning has no identity."""
    path = folder / RESULTS / f"{identity}.json"
    return read_json(path, BENCHMARK.version) if path.exists() else None


@contextmanager
def naming_damage(folder: str | PathLike[str]) -> Iterator[None]:
    """Report a record of the wrong form as bad input."""
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{folder} holds a damaged record or result: {error!r}") from None


def is_published(folder: str | PathLike[str]) -> bool:
    """Whether this names published results. A folder of results with that name comes first."""
    has_record = any(Path(folder, form.record).exists() for form in _READERS)
    return str(folder) in published_names() and not has_record


def listing_of(folder: str | PathLike[str]) -> Listing:
    """That of a folder, or of the name of published results."""
    if is_published(folder):
        return published_listing(str(folder))
    if not (form := next((one for one in _READERS if Path(folder, one.record).exists()), None)):
        names = ", ".join(one.record for one in _READERS)
        raise InputError(f"{folder} is not a benchmark's folder: it has none of {names}")
    with naming_damage(folder):
        return _READERS[form](Path(folder))


def published_listing(name: str) -> Listing:
    """The results that ship with a suite."""
    record = read_json(SHIPPED / f"{name}.json", BENCHMARK.version)
    for cell in (cells := record.pop("cells")):
        runs = cell.pop("found").items()
        cell |= {"found": {int(k): run | {"versions": record["versions"]} for k, run in runs}}
        cell |= {"clip": None, "from": name}
    return Listing(record, cells)


def _of_suite(folder: Path) -> Listing:
    record, cells = read_json(folder / BENCHMARK.record, BENCHMARK.version), []
    for cell in record["cells"]:
        found = {int(seed): stored(folder, identity) for seed, identity in cell["runs"].items()}
        path = folder / EXTRAS / f"{cell['identity']}.json"
        extras = read_json(path, BENCHMARK.version) if path.exists() else {}
        clip = folder / EXTRAS / Path(extras.get("clip", {}).get("file", "")).name
        cells.append(
            {"learner": cell["algo"], **cell, "found": found, "extras": extras, "clip": clip}
        )
    return Listing(record, cells)


def _of_comparison(folder: Path) -> Listing:
    comparison, cells = load_comparison(folder), []
    asked = read_json(folder / COMPARISON.record, COMPARISON.version)["request"]["rewards"]
    for result in comparison.results:
        found: dict[int, Any] = {seed: _curves(run) for seed, run in result.runs.items()}
        found |= {seed: {"error": error} for seed, error in result.errors.items()}
        clip = result.gif and folder / result.gif.name
        cells.append(_cell(asked[result.label], result.label, found) | {"clip": clip})
    return Listing(_about(f"shapegym compare {comparison.env_id}"), cells)


def _of_run(folder: Path) -> Listing:
    request = (run := Run.load(folder)).request
    name = folder.resolve().name if request.spec.terms else "sparse"
    asked = read_json(folder / RUN.record, RUN.version)["request"]
    cell = _cell(asked, name, {request.seed: _curves(run)})
    return Listing(_about(f"shapegym train {request.env_id}"), [cell])


def _about(command: str) -> dict[str, Any]:
    return {"command": command, "description": None, "threshold": THRESHOLD}


def _cell(request: dict[str, Any], reward: str, found: dict[int, Any]) -> dict[str, Any]:
    names = {"env": short_name(request["env_id"]), "reward": reward}
    names |= dict.fromkeys(("algo", "learner"), request["algo"])
    return {**names, "request": request, "found": found, "extras": {}, "clip": None}


_READERS = {BENCHMARK: _of_suite, COMPARISON: _of_comparison, RUN: _of_run}
