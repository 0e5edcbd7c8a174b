"""The ways to name an environment: an id, a class, a factory, a file or an instance."""

import inspect
import os
import re
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import VectorEnv

from shapegym._util import user_modules
from shapegym._util.files import replacing
from shapegym._util.validation import positive_int
from shapegym.errors import InputError, suggest
from shapegym.registration import OPENENV, import_environment, make_any
from shapegym.rollouts.source_code import digest, is_a_library_s, own_files

_IN_A_FILE = re.compile(r"(?P<path>.+\.py)(:(?P<name>[^:]*))?", re.IGNORECASE)
_given: dict[str, "Source"] = {}  # by name: what the user has given in this process


class Source(ABC):
    """Makes the user's environment, as they wrote it."""

    name: str  # in messages and records
    env_id: str = ""  # if it is registered with Gymnasium
    is_instance = False

    @abstractmethod
    def make(self, kwargs: Mapping[str, Any]) -> Any:
        """A Gymnasium or PettingZoo environment."""

    def factory(self) -> Callable[..., Any] | None:
        """The class or function that makes it, unless it is registered."""
        return None

    def modules(self) -> list[str]:
        """The modules that the user has named."""
        return []


class Registered(Source):
    """A Gymnasium id, or ``module:id``. In place of the id may stand a class or function."""

    def __init__(self, name: str) -> None:
        self.name = self.env_id = name

    def factory(self) -> Callable[..., Any] | None:
        module, _, name = self.name.rpartition(":")
        import_environment(self.name)
        return _attribute(sys.modules[module], name) if module else None

    def modules(self) -> list[str]:
        return [module] if (module := self.name.rpartition(":")[0]) else []

    def make(self, kwargs: Mapping[str, Any]) -> Any:
        if factory := self.factory():
            return _call(factory, kwargs, self.name)
        return make_any(self.name, **kwargs)

    def __getstate__(self) -> tuple[str, Any]:
        """An id that the program has registered as it ran is unknown to a worker."""
        spec: Any = gym.registry.get(self.name)
        if spec is None or is_a_library_s(spec):
            return self.name, None
        if str(spec.entry_point).startswith("__main__:"):
            spec = replace(spec, entry_point=load_env_creator(str(spec.entry_point)))
        return self.name, spec

    def __setstate__(self, state: tuple[str, Any]) -> None:
        self.name = self.env_id = state[0]
        gym.registry.update({self.name: state[1]} if state[1] else {})


class Factory(Source):
    """A class, or any callable that returns an environment."""

    def __init__(self, factory: Callable[..., Any]) -> None:
        self._factory, named = factory, _innermost(factory)
        named = named if hasattr(named, "__qualname__") else type(named)
        self.name = f"{named.__module__}:{named.__qualname__}".replace("__mp_main__", "__main__")

    def factory(self) -> Callable[..., Any]:
        return self._factory

    def make(self, kwargs: Mapping[str, Any]) -> Any:
        return _call(self._factory, kwargs, self.name)


class InFile(Source):
    """``path/to/file.py:Name``: a class, a function, or an id that the file registers."""

    def __init__(self, path: Path, attribute: str) -> None:
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        self._path, self._attribute = path.resolve(), attribute
        self.name = f"{path.name}:{attribute}"
        user_modules.forget_if_edited(self._path)
        module = self._module()
        if self.factory() is None and attribute not in gym.registry:
            problem = f"{path} has no {attribute!r}" if attribute else f"write {path}:Name"
            raise InputError(f"{problem}. {suggest(attribute, _environments_in(module))}")
        self._root = user_modules.import_root(self._path)
        files = own_files([module.__name__], [module.__name__]).values()
        self._code = {
            file.relative_to(self._root).as_posix(): file.read_bytes()
            for file in map(Path.resolve, files)
            if file.is_relative_to(self._root)
        }

    def _module(self) -> Any:
        with _failing_as_input(self.name):
            return user_modules.import_file(self._path)

    def factory(self) -> Callable[..., Any] | None:
        return _attribute(self._module(), self._attribute)

    def modules(self) -> list[str]:
        return [self._module().__name__]

    def make(self, kwargs: Mapping[str, Any]) -> Any:
        if factory := self.factory():
            return _call(factory, kwargs, self.name)
        return make_any(self._attribute, **kwargs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Another machine lacks the files, so they travel along."""
        vars(self).update(state)
        here = {self._root / name: code for name, code in self._code.items()}
        if not all(file.is_file() and file.read_bytes() == code for file, code in here.items()):
            root = Path(_scratch().name, digest(repr(self._code))).resolve()
            for name, code in self._code.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                with replacing(root / name) as file:
                    file.write(code)
            self._path, self._root = root / self._path.relative_to(self._root), root
        user_modules.forget_if_edited(self._path)
        self._module()  # it may register term kinds that the spec needs


class Instance(Source):
    """An environment that is already made. It stays the caller's to close."""

    is_instance = True

    def __init__(self, env: Any) -> None:
        self._env, spec = env, getattr(env, "spec", None)
        self.name = spec.id if spec else type(env.unwrapped).__name__

    def make(self, kwargs: Mapping[str, Any]) -> Any:
        if (mode := kwargs.get("render_mode")) and mode != getattr(self._env, "render_mode", None):
            raise InputError(f"to draw {self.name}, make it with render_mode={mode!r}")
        if kwargs.keys() - {"render_mode"}:
            raise InputError("env_kwargs go with an id, not with an environment that is made")
        return self._env


class Stored(Source):
    """A name from a stored file, which may be a stranger's. It imports and calls nothing new."""

    def __init__(self, name: str, file: str) -> None:
        self.name = self.env_id = name
        self._file = file

    def _found(self) -> Source:
        module, _, name = self.name.rpartition(":")
        given = _given.get(self.name)
        if given and (module in sys.modules or not isinstance(given, Registered)):
            return given
        if name == OPENENV:
            raise InputError(
                f"{self._file} names a server, and a stored file connects to none. If you trust "
                f"it, name the environment {OPENENV!r} in the command"
            )
        if module in sys.modules and name not in gym.registry:
            if _is_environment_class(found := _attribute(sys.modules[module], name)):
                return Factory(found)
        elif not module or module in sys.modules:
            return Registered(self.name)
        raise InputError(
            f"{self._file} names the module {module!r}, and a stored file imports nothing. If you "
            f"trust it, import it first, or name the environment {self.name!r} in the command"
        )

    def factory(self) -> Callable[..., Any] | None:
        return self._found().factory()

    def modules(self) -> list[str]:
        return self._found().modules()

    def make(self, kwargs: Mapping[str, Any]) -> Any:
        return self._found().make(kwargs)

    def __reduce__(self) -> Any:
        return source_of, (self._found(),)


def source_of(env: Any, beside: Path | None = None) -> Source:
    """The source that ``env`` stands for. A relative path starts from ``beside``."""
    if isinstance(env, Source):
        return env
    source: Source
    if isinstance(env, str | os.PathLike):
        if not (found := _IN_A_FILE.fullmatch(text := os.fspath(env).strip())):
            source = Registered(text)
        else:
            path = Path(found["path"].replace("\\", "/")).expanduser()
            source = InFile((beside or Path()) / path, (found["name"] or "").strip())
    elif isinstance(env, gym.Env) or is_pettingzoo(env):
        return Instance(env)
    elif callable(env) and not isinstance(env, VectorEnv):
        source = Factory(env)
    else:
        raise InputError(
            "an environment is given as an id, a class, a function that makes one, "
            f"'file.py:Name' or a single environment, not as {env!r:.80}"
        )
    _given[source.name] = source
    return source


def is_pettingzoo(env: Any) -> bool:
    """Whether it is a ``ParallelEnv`` or an ``AECEnv``. PettingZoo is not imported to tell."""
    return isinstance(env, _pettingzoo_classes())


def _pettingzoo_classes() -> tuple[type, ...]:
    module = sys.modules.get("pettingzoo")
    return (module.ParallelEnv, module.AECEnv) if module else ()


def _is_environment_class(value: Any) -> bool:
    return inspect.isclass(value) and issubclass(value, (gym.Env, *_pettingzoo_classes()))


def _environments_in(module: Any) -> list[str]:
    own = {k: v for k, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__}
    return [k for k, v in own.items() if _is_environment_class(v) or inspect.isfunction(v)]


def _attribute(module: Any, name: str) -> Any:
    """The callable of this name, unless the name is a registered id."""
    if name in gym.registry or not all(part.isidentifier() for part in name.split(".")):
        return None
    found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)
    return found if callable(found) else None


@cache
def _scratch() -> Any:
    return tempfile.TemporaryDirectory(prefix="shapegym-")


@contextmanager
def _failing_as_input(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # it is the user's code
        raise InputError(f"cannot make {name}: {type(error).__name__}: {error}") from None


def _innermost(factory: Any) -> Any:
    return _innermost(factory.func) if isinstance(factory, partial) else factory


def _call(factory: Callable[..., Any], kwargs: Mapping[str, Any], name: str) -> Any:
    """As ``gymnasium.make`` would, this sees to a time limit that the factory does not take."""
    own, takes = dict(kwargs), inspect.signature(_innermost(factory)).parameters
    limit = None if "max_episode_steps" in takes else own.pop("max_episode_steps", None)
    takes_any = any(one.kind is one.VAR_KEYWORD for one in takes.values())
    mode = None if "render_mode" in takes or takes_any else own.pop("render_mode", None)
    with _failing_as_input(name):
        env = factory(**own)
    if not (isinstance(env, gym.Env) or is_pettingzoo(env)):
        raise InputError(f"{name} gave {env!r:.80}, not a Gymnasium or PettingZoo environment")
    if mode:
        env.unwrapped.render_mode = mode
    if limit is None:
        return env
    if isinstance(env, gym.Env):
        return gym.wrappers.TimeLimit(env, positive_int("max_episode_steps", limit))
    from shapegym.wrappers.joint import AgentTimeLimit, as_parallel

    return AgentTimeLimit(as_parallel(env), positive_int("max_episode_steps", limit))
