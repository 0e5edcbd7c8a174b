"""Episodes on disk, with their signals, as Minari datasets."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from numbers import Number
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from shapegym.agents.environments import make_task
from shapegym.agents.evaluation import own_randomness
from shapegym.envs.core import number_between, positive_int, whole_between
from shapegym.errors import InputError, require_extra
from shapegym.files import require_new_folder, uninterrupted
from shapegym.learning.episodes import Episode, play
from shapegym.learning.players import player_for
from shapegym.reward_specs import EnvInterface
from shapegym.signals import Signal, Team
from shapegym.wrappers import AddFrames, AddSignals

FORMAT_VERSION = 1
_DERIVED = ("reward_terms", "task_reward")


@dataclass(frozen=True)
class Dataset:
    """Episodes, and what a spec may assume about the environment that they came from."""

    path: Path
    interface: EnvInterface
    episodes: list[Episode]
    env_id: str | None = None
    source: str | None = None


def record(
    env_id: str,
    *,
    out: str | PathLike[str],
    source: str | PathLike[str] = "solver",
    episodes: int = 5,
    seed: int = 0,
    noise: float = 0.0,
    frames: bool = False,
    env_kwargs: Mapping[str, Any] | None = None,
    success: str | None = None,
    say: Callable[[str], None] | None = None,
) -> Dataset:
    """Play from the seeds ``seed, seed + 1, ...``, and store each episode as it ends.

    ``source`` is ``solver``, ``random``, ``keyboard`` or a run's folder. ``noise`` is the share of
    random actions, and ``frames`` keeps each picture in ``info["frame"]``.
    """
    first = whole_between("seed", seed, 0, 2**32)
    seeds, folder = (
        range(first, first + positive_int("episodes", episodes)),
        require_new_folder(out),
    )
    kwargs = dict(env_kwargs or {})
    drawn = {"render_mode": "rgb_array"} if frames or source == "keyboard" else {}
    env: gym.Env = AddSignals(make_task(env_id, kwargs | drawn, success))
    if env.metadata.get("shaped"):
        raise InputError("record the unshaped environment; 'score' replays any spec over it")
    with closing(AddFrames(env) if frames else env) as env, own_randomness():
        player, storage = player_for(source, env, seed, number_between("noise", noise, 0, 1)), None
        about = {"env": env_id, "env_kwargs": kwargs, "source": str(source), "noise": noise}
        for one in seeds:
            if (episode := play(env, player, one)) is None:
                break
            with uninterrupted():
                storage = storage or _new_storage(folder, EnvInterface.of(env), about)
                storage.update_episodes([_as_buffer(episode)])
            if say:
                say(f"Seed {one}: {len(episode)} steps, return {sum(episode.rewards):.4g}")
    if storage is None:
        raise InputError("no episode was finished, so nothing was stored")
    return load_dataset(folder)


def _new_storage(folder: Path, interface: EnvInterface, about: dict[str, Any]) -> Any:
    minari = require_extra("minari", "learn")
    folder.mkdir(parents=True, exist_ok=True)
    spaces = (interface.observation_space, interface.action_space)
    try:
        storage = minari.dataset.minari_storage.MinariStorage.new(
            folder.absolute() / "data", *spaces, data_format="hdf5", jpeg_encoding=False
        )
    except NotImplementedError as error:
        raise InputError(f"Minari cannot store these spaces: {error}") from None
    own = {"format_version": FORMAT_VERSION, **about, "presets": interface.presets}
    own["signals"] = [asdict(signal) for signal in interface.signals]
    if team := interface.team:
        spelled = map(
            minari.serialization.serialize_space, (team.observation_space, team.action_space)
        )
        own["team"] = [team.names, *spelled]
    named = {"dataset_id": folder.resolve().name, "minari_version": minari.__version__}
    storage.update_metadata(
        {**named, "algorithm_name": about["source"], "shapegym": json.dumps(own)}
    )
    return storage


def _stacked(values: Sequence[Any]) -> Any:
    first = values[0]
    if isinstance(first, Mapping):
        return {key: _stacked([value[key] for value in values]) for key in first}
    if isinstance(first, tuple):
        return tuple(map(_stacked, zip(*values, strict=True)))
    # HDF5 cannot hold a NUL or half a surrogate pair.
    clean = (value.replace("\0", " ").encode(errors="replace").decode() for value in values)
    return list(clean) if isinstance(first, str) else np.array(values)


def _stacked_infos(infos: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The keys that every step has. One that the reset lacks is blank there."""
    stacked: dict[str, Any] = {}
    for key, value in infos[-1].items():
        if key in _DERIVED or not isinstance(key, str) or any(key not in i for i in infos[1:]):
            continue
        if isinstance(value, Mapping):
            stacked[key] = _stacked_infos([info.get(key, {}) for info in infos])
        elif isinstance(value, str):
            stacked[key] = _stacked([str(info.get(key, "")) for info in infos])
        elif isinstance(value, Number | np.generic | np.ndarray):
            values = [info.get(key, np.zeros_like(value)) for info in infos]
            if len(set(map(np.shape, values))) == 1 and np.array(values).dtype.kind in "biuf":
                stacked[key] = np.array(values)
    return stacked


def _as_buffer(episode: Episode) -> Any:
    last = np.arange(len(episode)) == len(episode) - 1
    return require_extra("minari.data_collector", "learn").EpisodeBuffer(
        seed=episode.seed,
        observations=_stacked(episode.observations),
        actions=_stacked(episode.actions),
        rewards=np.array(episode.rewards),
        terminations=last & episode.terminated,
        truncations=last & (not episode.terminated),
        infos=_stacked_infos(episode.infos),
    )


def _at(stacked: Any, step: int) -> Any:
    if isinstance(stacked, dict):
        return {key: _at(value, step) for key, value in stacked.items()}
    if isinstance(stacked, tuple):
        return tuple(_at(value, step) for value in stacked)
    return value.decode() if isinstance(value := stacked[step], bytes) else value


def _as_episode(stored: dict[str, Any], seed: int | None) -> Episode:
    steps = len(rewards := stored["rewards"].tolist())
    return Episode(
        seed,
        [_at(stored["observations"], step) for step in range(steps + 1)],
        [_at(stored["infos"] or {}, step) for step in range(steps + 1)],
        [_at(stored["actions"], step) for step in range(steps)],
        rewards,
        bool(stored["terminations"][-1]),
    )


def load_dataset(path: "str | PathLike[str] | Dataset") -> Dataset:
    """Read the folder of a Minari dataset, ours or anyone's. No environment is made."""
    if isinstance(path, Dataset):
        return path
    minari, folder = require_extra("minari", "learn"), Path(path).expanduser()
    data = folder / "data" if (folder / "data").is_dir() else folder
    if not (data / "metadata.json").is_file():
        raise InputError(f"{folder} is not a Minari dataset: it has no data/metadata.json")
    try:
        metadata = json.loads((data / "metadata.json").read_text(encoding="utf-8"))
        own = json.loads(metadata.get("shapegym", "{}"))
        if own.get("format_version", 1) > FORMAT_VERSION:
            raise ValueError(f"it has format version {own['format_version']}; upgrade shapegym")
        # Without them Minari would import whatever the dataset names as its environment.
        spell = minari.serialization.deserialize_space
        spaces = [spell(metadata[f"{what}_space"]) for what in ("observation", "action")]
        if not (numbers := range(metadata["total_episodes"])):
            raise ValueError("it has no episodes")
        storage = minari.dataset.minari_storage.MinariStorage.read(data.absolute())
        seeds = [one.get("seed") for one in storage.get_episode_metadata(numbers)]
        episodes = list(map(_as_episode, storage.get_episodes(numbers), seeds))
        signals = tuple(
            Signal(**one | {"shape": tuple(one["shape"])}) for one in own.get("signals", ())
        )
        team = own.get("team") and Team(tuple(own["team"][0]), *map(spell, own["team"][1:]))
    except Exception as error:  # HDF5 and Minari report damage in many ways
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{folder} is not a readable dataset: {cause}") from None
    interface = EnvInterface(
        spaces[0], spaces[1], signals, tuple(own.get("presets", ())), team=team
    )
    return Dataset(folder, interface, episodes, own.get("env"), own.get("source"))
