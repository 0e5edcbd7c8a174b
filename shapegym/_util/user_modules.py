"""Import the modules that a user names, and what those import, from folders off the path.

A folder on ``sys.path`` would answer for every optional import of every library, so a stranger's
``cv2.py`` beside a spec would run. Here a folder answers only to a name that the user gave, or to a
module that was itself found there. Installed packages always win.
"""

import site
import sys
import sysconfig
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym

from shapegym.errors import InputError

_INSTALLED = {sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")}
_INSTALLED |= {*site.getsitepackages(), site.getusersitepackages()}
# Each is told the top-level names of forgotten modules, to drop what they had registered.
on_forget: list[Callable[[set[str]], None]] = []


@dataclass
class _Imported:
    """What has come from one folder."""

    named: list[str] = field(default_factory=list)
    packages: set[str] = field(default_factory=set)
    env_ids: set[str] = field(default_factory=set)
    by_path: set[str] = field(default_factory=set)  # the packages of files that were named
    sources: dict[Path, bytes] = field(default_factory=dict)  # as they were when imported


_imported: dict[Path, _Imported] = {}
_folders: dict[str, Path] = {}  # of the command's "working" folder, and of the current "file"
_wanted: dict[str, Path] = {}


def is_installed(path: str | Path) -> bool:
    """Whether a file is part of Python or of an installed package."""
    parents = Path(path).absolute().parents
    return any(str(one) in _INSTALLED or one.name == "site-packages" for one in parents)


def find_in(folder: Path, package: str) -> ModuleSpec | None:
    """A top-level module in ``folder``, unless an installed one has its name."""
    if package in sys.stdlib_module_names or not (
        own := PathFinder.find_spec(package, [str(folder)])
    ):
        return None
    others = (one.find_spec(package, None) for one in sys.meta_path if one is not _Finder)
    other = next(filter(None, others), None)
    if other and (not own.origin or is_installed(other.origin or folder) or package == "shapegym"):
        return None
    return own


def folder_of(module: str) -> Path | None:
    """The folder that a module came from, if it was found here."""
    package = module.partition(".")[0]
    return next((folder for folder, had in _imported.items() if package in had.packages), None)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is not None:
            return None
        frame: Any = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(
            ("importlib", "_frozen")
        ):
            frame = frame.f_back
        folder = _wanted.get(name) or folder_of(frame.f_globals.get("__name__", ""))
        if folder is None or (found := find_in(folder, name)) is None:
            return None
        had = _imported.setdefault(folder, _Imported())
        had.packages.add(name)
        return found


def use_working_folder() -> None:
    """Let ``my_envs:Maze-v0`` find ``my_envs.py`` where the command was started."""
    _folders["working"] = Path.cwd()


def use_folder(folder: Path, only_for: str | None = None) -> None:
    """Look beside a suite or an exercise, or there for one module, and import its modules again."""
    for kind in [] if only_for else _folders.keys() - {"working"}:
        del _folders[kind]
    is_new = (folder := folder.resolve()) not in _folders.values()
    _folders[f"of {only_for}" if only_for else "file"] = folder
    if only_for and not is_new:
        return
    if folder in _imported:
        _forget(_imported.pop(folder))
    _forget_namesakes(folder)


def _forget_namesakes(folder: Path) -> None:
    """Make room for the modules of ``folder``, where another folder's have taken their names."""
    invalidate_caches()
    for other, had in list(_imported.items()):
        if other != folder and any(
            PathFinder.find_spec(one, [str(folder)]) for one in had.packages
        ):
            _forget(_imported.pop(other))


def _forget(had: _Imported) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] in had.packages]:
        del sys.modules[name]
    for env_id in had.env_ids:
        gym.registry.pop(env_id, None)
    for undo in on_forget:
        undo(had.packages)


def import_named(module: str) -> None:
    """Import a module that the user has named."""
    package = module.partition(".")[0]
    folders = [_folders[kind] for kind in (f"of {package}", "file", "working") if kind in _folders]
    folder = next((folder for folder in folders if find_in(folder, package)), None)
    if folder is None:
        import_module(module)
        return
    require_no_other(folder, package)
    with _importing(folder, package) as had:
        import_module(module)
    had.named += [module] * (module not in had.named)


@contextmanager
def _importing(folder: Path, package: str) -> Iterator[_Imported]:
    """Let ``package`` be found in ``folder``, and note what importing it brings in."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    before, writes_bytecode = dict(gym.registry), sys.dont_write_bytecode
    had, loaded = _imported.setdefault(folder, _Imported()), set(sys.modules)
    # Bytecode passes for current after an edit of the same size within the same second.
    _wanted[package], sys.dont_write_bytecode = folder, True
    try:
        yield had
    finally:
        _wanted.pop(package, None)
        sys.dont_write_bytecode = writes_bytecode
        had.env_ids |= {key for key, spec in gym.registry.items() if before.get(key) is not spec}
        for name in sys.modules.keys() - loaded:
            if name.partition(".")[0] in had.packages and (file := _file_of(name)):
                had.sources[file] = file.read_bytes()


def _file_of(module: str) -> Path | None:
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file).resolve() if file else None


def import_root(path: Path) -> Path:
    """The folder that a file's imports start from: its own, or the one that holds its package."""
    return next(folder for folder in path.parents if not (folder / "__init__.py").exists())


def is_named_file(module: str) -> bool:
    """Whether a module came with a file that the user named by its path."""
    return any(module.partition(".")[0] in had.by_path for had in _imported.values())


def forget_if_edited(path: Path) -> None:
    """Have :func:`import_file` import it again, if the file or one that it imported has changed."""
    had = _imported.get(root := import_root(path), _Imported())
    if any(not file.exists() or file.read_bytes() != was for file, was in had.sources.items()):
        _forget(_imported.pop(root))


def import_file(path: Path) -> ModuleType:
    """Import a file that the user has named by its full path."""
    root = import_root(path)
    name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    apart = f"{path.stem.replace('.', '_')}__{zlib.crc32(bytes(path)):08x}"
    for known in (name, apart):
        if _file_of(known) == path:
            return sys.modules[known]
    _forget_namesakes(root)
    package, is_in_package = name.partition(".")[0], path.parent != root
    is_free = package not in sys.modules and "." not in path.stem and find_in(root, package)
    if is_in_package or is_free:
        with _importing(root, package) as had:
            had.by_path.add(package)
            module = import_module(name)
        if _file_of(name) != path:
            raise InputError(f"{path} cannot be imported, since {module.__file__} has its name")
        return module
    with _importing(root, apart) as had:  # an installed module has its name, as with random.py
        spec: Any = spec_from_file_location(apart, path)
        had.packages.add(apart)
        had.by_path.add(apart)
        sys.modules[apart] = module = module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[apart]
            raise
    return module


def require_no_other(folder: Path, package: str) -> None:
    """Refuse if ``folder`` has this module, but another of its name is already imported."""
    own, loaded = find_in(folder, package), getattr(sys.modules.get(package), "__file__", None)
    if own and own.origin and loaded and Path(loaded).resolve() != Path(own.origin).resolve():
        raise InputError(f"{own.origin} cannot be imported, since {loaded} already has its name")


def import_for(env_id: str) -> None:
    """Import the module that an id names, and that of an entry point which a user's registered."""
    module, _, name = env_id.rpartition(":")
    if module:
        import_named(module)
    maker = getattr(gym.registry.get(name), "entry_point", None)
    for folder, had in list(_imported.items()) if isinstance(maker, str) else ():
        if name in had.env_ids:
            with _importing(folder, (module := maker.partition(":")[0]).partition(".")[0]):  # type: ignore[union-attr]
                import_module(module)


def current_imports(also: Sequence[str] = ()) -> tuple[dict[str, Path], list[str]]:
    """What :func:`repeat_imports` needs to give a worker process the same modules."""
    named = [name for one in _folders.values() for name in _imported.get(one, _Imported()).named]
    return dict(_folders), [*also, *named]


def repeat_imports(folders: dict[str, Path], modules: Sequence[str]) -> None:
    """Import in a worker what its parent had."""
    _folders.update(folders)
    for module in modules:
        import_named(module)
