"""Which term kinds have a measured gain in the docs. The rest are marked experimental."""

from typing import NamedTuple


class Gain(NamedTuple):
    """The section that shows a gain, and the task and preset if it is one that uses the kind."""

    section: str
    task: str | None = None
    preset: str | None = None


_BY_TASK = "strategies.md#the-presets-on-each-task"
_AS_IN_ITS_PAPER = Gain("results.md#in-the-papers-settings")
_NOVELD = Gain(_BY_TASK, "MultiRoom-N4-S5", "intrinsic")
_COUNTS = Gain(_BY_TASK, "Quest", "intrinsic")

# A preset uses the kinds that it names, and those that its recipes expand to.
MEASURED = {
    "airl": Gain("results.md#adversarial-imitation"),
    "combine": _NOVELD,
    "count": _COUNTS,
    "decomposition": Gain("results.md#return-decomposition"),
    "dense": Gain("strategies.md#the-benchmark"),
    "episode_count": _COUNTS,
    "first_visit": _COUNTS,
    "gail": Gain("results.md#adversarial-imitation"),
    "machine": Gain("machines.md#tabular-q-learning"),
    "noveld": _NOVELD,
    "occupancy": _AS_IN_ITS_PAPER,
    "oni": Gain("results.md#judging-steps"),
    "potential": Gain("strategies.md#the-benchmark"),
    "preference": Gain("results.md#preferences"),
    "product": _COUNTS,
    "progress": Gain("results.md#from-demonstrations-and-outcomes"),
    "rnd": _NOVELD,
    "stages": Gain(_BY_TASK, "Reach", "llm"),
    "success_potential": _AS_IN_ITS_PAPER,
    "vision": Gain("results.md#vision-models"),
}
# Spelled out, so that whoever adds a kind has to decide where it belongs.
EXPERIMENTAL = {
    "implicit",  # measured with no gain
    # Not measured.
    *("carl", "clip_delta", "delta", "disagreement", "e3b", "e3b_rnd", "ensemble"),
    *("event", "g_ra", "grpo_lambda", "hierarchical", "icm", "igpo", "impact"),
    *("information_gain", "knn", "krc", "log_sigmoid", "min_form", "ngu", "par"),
    *("re3", "recent", "renorm", "ride", "rubric", "score_clip", "semantic", "spa", "subgoals"),
    *("sweet_spot", "trust_grpo", "verifier", "video_mtr"),
    *("action_rate", "action_smoothness", "air_time", "energy_cost", "foot_slip", "grasp"),
    *("height_cost", "joint_limits", "lift", "place", "reach", "torque_cost"),
    *("unwanted_contacts", "upright", "velocity_tracking"),
    *("format", "length", "length_on_success", "pear", "rlpr", "unlikely"),
}


def gain_of(kind: str) -> Gain | None:
    """Where a kind's gain is shown, or None if it is experimental."""
    if kind not in MEASURED and kind not in EXPERIMENTAL:
        raise LookupError(f"add {kind!r} to MEASURED or EXPERIMENTAL in {__file__}")
    return MEASURED.get(kind)
