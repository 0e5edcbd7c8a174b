"""The ``imports`` of a suite or an exercise: modules that register environments and term kinds."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from shapegym._util.user_modules import import_named, use_folder
from shapegym.errors import SpecError
from shapegym.reward_specs.documents import user_path
from shapegym.reward_specs.fields import Names


def _dotted(name: str) -> str:
    """A file that no module's name can reach, such as ``../terms.py``, stays a path."""
    if not name.endswith(".py"):
        return name
    path = user_path(name[:-3])
    is_outside = path.is_absolute() or any("." in part for part in path.parts)
    return name if is_outside else ".".join(path.parts)


Modules = Annotated[Names, AfterValidator(lambda names: list(map(_dotted, names)))]


def module_names(imports: Iterable[str]) -> list[str]:
    """The name under which each is imported."""
    return [user_path(one).stem if one.endswith(".py") else one for one in imports]


def run_imports(imports: Iterable[str], folder: Path) -> None:
    """Import each, looking in ``folder`` too. So does an id like ``mine:Maze-v0``."""
    use_folder(folder)
    for one in imports:
        if one.endswith(".py"):
            if not (path := folder / user_path(one)).is_file():
                raise SpecError(f"cannot import {one}: there is no such file", ("imports",))
            use_folder(path.parent, only_for=path.stem)
        try:
            import_named(*module_names([one]))
        except (Exception, SystemExit) as error:  # it is the user's code
            raise SpecError(f"cannot import {one!r}: {error!r}", ("imports",)) from None
