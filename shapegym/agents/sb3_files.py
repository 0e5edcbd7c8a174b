"""Read a policy from an SB3 ``.zip``, without running the pickles in it."""

import base64
import inspect
import io
import json
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy

from shapegym._util.inert_pickles import Described, describe, is_named
from shapegym.errors import InputError

_MOST_BYTES = 2 * 2**30
_TRUSTED = ("stable_baselines3.", "sb3_contrib.", "torch.nn.modules.", "shapegym.agents.")
_ADVICE = "load the model yourself, and pass it or a function of the observation"
_PARTS = ("policy_class", "policy_kwargs", "observation_space", "action_space")


def _part(path: Path, name: str) -> bytes:
    with zipfile.ZipFile(path) as archive:
        if archive.getinfo(name).file_size > _MOST_BYTES:
            raise ValueError(f"{name} unpacks to more than {_MOST_BYTES // 2**30} GiB")
        return archive.read(name)


def load_weights(policy: torch.nn.Module, path: Path) -> None:
    """Give a policy the tensors of a saved one."""
    try:
        weights = torch.load(io.BytesIO(_part(path, "policy.pth")), "cpu", weights_only=True)
        if "value_net.scale" in weights and "value_net.scale" not in policy.state_dict():
            scale = weights.pop("value_net.scale")  # several critics, whose sum is the value
            for name in ("weight", "bias"):
                weights[f"value_net.{name}"] = scale[None] @ weights.pop(f"value_net.heads.{name}")
        policy.load_state_dict(weights)
    except Exception as error:  # zip, pickle and torch report damage in many ways
        raise InputError(f"cannot read the model in {path.parent}, {path.name}: {error}") from None


def load_sb3_policy(path: Path, device: str = "cpu") -> Any:
    """The policy of a user's model, built from SB3's own classes and the saved tensors."""
    try:
        data = json.loads(_part(path, "data"))
        kind, options, seen, acts = (_described(data[name]) for name in _PARTS)
        kind, options = _class(kind), _built_options(options)
        if not issubclass(kind, BasePolicy):
            raise ValueError(f"{kind.__name__} is not a policy")
        options |= {"use_sde": True} if data.get("use_sde") else {}
        with torch.random.fork_rng([]):
            policy = kind(_space(seen), _space(acts), lambda _: 0.0, **options)
        scaler = _statistics(path) if data.get("_last_original_obs") else None
    except Exception as error:  # it may be any file at all
        raise InputError(f"cannot read {path} as an SB3 model: {error}") from None
    load_weights(policy, path)
    policy.to("cpu" if device == "auto" else device).set_training_mode(False)
    return _Normalised(policy, scaler) if scaler else policy


def _described(entry: Any) -> Any:
    is_pickled = isinstance(entry, dict) and ":serialized:" in entry
    return describe(base64.b64decode(entry[":serialized:"])) if is_pickled else entry


def _class(named: Any) -> Any:
    """A network class of SB3, torch or shapegym."""
    if is_named(named) and named.module.startswith(_TRUSTED):
        found = getattr(import_module(named.module), named.name, None)
        if inspect.isclass(found) and issubclass(found, torch.nn.Module):
            return found
    name = f"{named.module}.{named.name}" if is_named(named) else "a class or function of its own"
    raise ValueError(f"it needs {name}, and a stored file runs no code; {_ADVICE}")


def _built_options(described: Any) -> dict[str, Any]:
    """The policy's arguments, less those that only training needs."""
    if type(described) is not dict:
        raise ValueError("its policy_kwargs are not a mapping")
    return _built({k: v for k, v in described.items() if not k.startswith("optimizer_")})


def _built(value: Any) -> Any:
    if isinstance(value, Described) and value.module.startswith("gymnasium.spaces"):
        return _space(value)
    if isinstance(value, Described | type):
        return _class(value)
    if isinstance(value, dict):
        return {key: _built(item) for key, item in value.items()}
    return list(map(_built, value)) if isinstance(value, list) else value


def _space(described: Described) -> Any:
    own = described.state
    match described.name:
        case "Box":
            return spaces.Box(own["low"], own["high"], own["_shape"], own["dtype"])
        case "Discrete":
            return spaces.Discrete(int(own["n"]), start=int(own.get("start", 0)))
        case "MultiDiscrete":
            return spaces.MultiDiscrete(own["nvec"], own["dtype"])
        case "MultiBinary":
            return spaces.MultiBinary(own["n"])
        case "Dict":
            return spaces.Dict([(key, _space(part)) for key, part in own["spaces"].items()])
    raise ValueError(f"its space {described.name} is not one that SB3 trains on")


def _statistics(path: Path) -> dict[str, Any] | None:
    """Those of the ``VecNormalize`` that it was trained behind, if that scaled observations."""
    nearby = [*path.parent.glob("*.pkl"), *path.with_suffix("").glob("*.pkl")]
    files = [file for file in nearby if b"VecNormalize" in file.read_bytes()[:200]]
    if len(files) != 1:
        raise ValueError(
            f"it was trained behind VecNormalize, and {len(files)} saved ones lie beside it "
            f"where one is needed. Save that one there as a .pkl file, or {_ADVICE}"
        )
    saved = describe(files[0].read_bytes()).state
    return saved if saved["norm_obs"] else None


class _Normalised:
    """A policy behind the observation statistics of a ``VecNormalize``."""

    def __init__(self, policy: BasePolicy, saved: dict[str, Any]) -> None:
        self._policy, self._saved = policy, saved

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_policy"), name)

    def _standardised(self, value: Any, moments: Described) -> Any:
        mean, spread = moments.state["mean"], np.sqrt(moments.state["var"] + self._saved["epsilon"])
        bound = self._saved["clip_obs"]
        return np.clip((value - mean) / spread, -bound, bound).astype(np.float32)

    def predict(self, obs: Any, **options: Any) -> Any:
        """As SB3's, from raw observations."""
        if isinstance(moments := self._saved["obs_rms"], Described):
            return self._policy.predict(self._standardised(obs, moments), **options)
        scaled = {key: self._standardised(obs[key], own) for key, own in moments.items()}
        return self._policy.predict({**obs, **scaled}, **options)
