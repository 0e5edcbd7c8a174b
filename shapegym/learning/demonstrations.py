"""Learn progress, stages or a safe occupancy from recorded episodes."""

import warnings
from collections.abc import Sequence
from os import PathLike

import numpy as np
import torch
from gymnasium import spaces

from shapegym._util.validation import whole_between
from shapegym.errors import InputError
from shapegym.experiments.folder import new_folder, require_new_folder
from shapegym.learning.episodes import Features
from shapegym.learning.export import export
from shapegym.learning.perceptrons import Ensemble
from shapegym.reward_specs import EnvInterface, RewardSpec
from shapegym.reward_specs.batch import Array
from shapegym.reward_specs.fitted import RewardModel
from shapegym.rollouts import Episode
from shapegym.rollouts.datasets import Dataset, load_dataset
from shapegym.rollouts.episode import replay
from shapegym.wrappers.success import success_engine

Source = str | PathLike[str] | Dataset
DEFAULT_ENCODER = "facebook/dinov2-small"
_MEMBERS, _WIDTH, _STEPS, _RATE = 5, 16, 600, 0.02
_WEIGHT_DECAY, _SPARSITY = 3e-3, 1e-3  # the penalties on the hidden and the linear path
_STEP_WEIGHT = 100  # shaping uses only the change on each step, so its error counts most
_MOST_FEATURES, _SEPARATION, _LEAST_SPREAD = 32, 5, 0.3
_MOST_SAMPLES = 20_000


def chosen_inputs(interface: EnvInterface, over: Sequence[str] | None) -> list[str] | None:
    """``over`` spelled out: by default every signal, and None for the whole observation."""
    names = [signal.name for signal in interface.signals]
    if list(over or ()) == ["obs"]:
        return None
    spelled = {"signals": names, "frames": ["info['frame']"]}
    return [one for item in over or names for one in spelled.get(item, [item])] or None


def _successful(data: Dataset, success: str | None) -> list[Episode]:
    """Some environments report success only when it happens, so no report counts as failure."""
    if success is not None:
        engine = success_engine(success, data.interface)
        return [one for one in data.episodes if replay(engine, one)["success"][-1]]
    if all(one.success is None for one in data.episodes):
        raise InputError(
            f"{data.path} does not say which episodes succeeded. Give a condition on the last "
            "step, such as --success terminated, or --success true if they all did"
        )
    return [one for one in data.episodes if one.success]


def _demonstrations(
    source: Source, over: Sequence[str] | None, encoder: str | None, success: str | None
) -> tuple[list[Array], dict]:
    """The states of each successful episode, and the header of a model over them."""
    data = load_dataset(source)
    good = _successful(data, success)
    if not good:
        raise InputError(f"none of the {len(data.episodes)} episodes in {data.path} succeeded")
    if failed := len(data.episodes) - len(good):
        warnings.warn(f"{failed} episodes that failed were left out", stacklevel=3)
    if "frames" in (over or ()):
        if "frame" not in good[0].infos[0]:
            raise InputError(f"{data.path} has no frames; record it with --frames")
        encoder = encoder or DEFAULT_ENCODER
    inputs = chosen_inputs(data.interface, over)
    if encoder and not (over and len(inputs or "1") == 1):
        raise InputError("an encoder takes one input, which is a picture, such as 'frames'")
    states = list(map(Features(data.interface, inputs, True, encoder), good))
    if not np.ptp(np.vstack(states), axis=0).any():
        raise InputError("the model's inputs never change in these episodes")
    about = {"env": data.env_id, "episodes": len(good), "source": data.source}
    return states, {"over": inputs, "encoder": encoder, "about": about}


def learn_progress(
    dataset: Source,
    *,
    out: str | PathLike[str],
    over: Sequence[str] | None = None,
    encoder: str | None = None,
    success: str | None = None,
    seed: int = 0,
) -> RewardSpec:
    """Fit progress to the steps that each demonstration had left, and use it as a potential.

    ``over`` lists expressions, or ``signals`` (the default), ``obs`` or ``frames``. The penalties
    favour a few inputs and linear functions, which generalise from a handful of episodes.
    Only episodes that succeeded count: by ``success`` on the last step, or else by their info.
    """
    folder = require_new_folder(out)
    states, header = _demonstrations(dataset, over, encoder, success)
    longest, inputs = max(map(len, states)) - 1, np.vstack(states)
    wanted = np.concatenate([1 - np.arange(len(one))[::-1] / longest for one in states])
    ensemble = Ensemble(inputs, _MEMBERS, _WIDTH, whole_between("seed", seed, 0, 2**32))
    scores, targets = ensemble.scores(inputs), torch.tensor(wanted).float()
    is_step = torch.tensor(np.diff(wanted) > 0)  # and not the jump to the next episode

    def loss() -> torch.Tensor:
        hidden_size, linear_size = ensemble.sizes()
        errors = ensemble(scores) - targets
        changes = errors.diff(dim=1)[:, is_step]
        misfit = (errors.square().mean(1) + _STEP_WEIGHT * changes.square().mean(1)).sum()
        return misfit + _WEIGHT_DECAY * hidden_size + _SPARSITY * linear_size

    ensemble.fit(loss, _STEPS, _RATE / max(1, inputs.shape[1] / 32))
    arrays = {**ensemble.arrays(), "goal": states[0][-1]}
    description = f"Progress learned from {len(states)} demonstration{'s' * (len(states) > 1)}."
    with new_folder(folder):
        return export(RewardModel("progress", arrays=arrays, **header), folder, description)


def segments(values: Array, count: int) -> list[int]:
    """The first row of each of ``count`` segments, chosen to minimise the variance within them."""
    sums = np.vstack([np.zeros(values.shape[1]), values.cumsum(0)])
    size = len(values)
    # That is a constant minus each segment's |sum|^2 / length, which the best split maximises.
    best, origin = np.full((count + 1, size + 1), -np.inf), np.zeros((count + 1, size + 1), int)
    best[0, 0] = 0
    for end in range(1, size + 1):
        totals = best[:-1, :end] + np.square(sums[end] - sums[:end]).sum(1) / (end - np.arange(end))
        best[1:, end], origin[1:, end] = totals.max(1), totals.argmax(1)
    starts = [size]
    for run in range(count, 0, -1):
        starts.insert(0, int(origin[run, starts[0]]))
    return starts[:-1]


def learn_stages(
    dataset: Source,
    *,
    out: str | PathLike[str],
    stages: int = 3,
    over: Sequence[str] | None = None,
    encoder: str | None = None,
    success: str | None = None,
) -> RewardSpec:
    """Split each demonstration into stages, and use a state's similarity to them as a potential.

    Our reading of Sermanet et al. 2016. The options are as for :func:`learn_progress`.
    """
    folder = require_new_folder(out)
    states, header = _demonstrations(dataset, over, encoder, success)
    whole_between("stages", stages, 2, min(20, *map(len, states)))
    inputs = np.vstack(states)
    mean, std = inputs.mean(0), np.where(varies := inputs.std(0) > 1e-9, inputs.std(0), 1)
    starts = [segments((one - mean) / std, stages) for one in states]
    pairs = zip(starts, states, strict=True)
    stage = np.concatenate(
        [np.searchsorted(at, np.arange(len(one)), "right") - 1 for at, one in pairs]
    )
    means, precisions = np.zeros((2, stages, inputs.shape[1]))
    for number in range(stages):
        inside, outside = inputs[stage == number], inputs[stage != number]
        gap = _SEPARATION * abs(inside.mean(0) - outside.mean(0)) - inside.std(0) - outside.std(0)
        best = np.argsort(np.where(varies, -gap / std, np.inf), kind="stable")[:_MOST_FEATURES]
        best = best[(gap[best] > 0) | (best == best[0])]
        means[number] = inside.mean(0)
        precisions[number, best] = np.maximum(inside.std(0), _LEAST_SPREAD * std)[best] ** -2.0
    header["about"]["starts"] = starts
    model = RewardModel("stages", arrays={"means": means, "precisions": precisions}, **header)
    description = (
        f"{stages} stages, which begin at the steps {starts[0]} of the first demonstration."
    )
    with new_folder(folder):
        return export(model, folder, description)


def learn_occupancy(
    dataset: Source, *, out: str | PathLike[str], over: Sequence[str] | None = None
) -> RewardSpec:
    """Keep a sample of a safe policy's steps, for the ``occupancy`` term to stay near.

    By default a step is its signals, or else its observation, and its action.
    """
    folder, data = require_new_folder(out), load_dataset(dataset)
    inputs = chosen_inputs(data.interface, over)
    if inputs and not over and not isinstance(data.interface.action_space, spaces.Text):
        inputs.append("action")
    samples = np.vstack(list(map(Features(data.interface, inputs), data.episodes)))
    samples = np.random.default_rng(0).permutation(samples)[:_MOST_SAMPLES]
    about = {"env": data.env_id, "episodes": len(data.episodes), "source": data.source}
    model = RewardModel("occupancy", inputs, {"samples": samples}, about=about)
    with new_folder(folder):
        return export(model, folder, "A penalty for straying from the safe episodes.", weight=0.01)
