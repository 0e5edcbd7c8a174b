"""The public API: what the reference shows, and what must keep working."""

from .source import exported

# Each name in the __all__ of these is public.
PACKAGES = (
    "shapegym",
    "shapegym.agents",
    "shapegym.audit",
    "shapegym.benchmark",
    "shapegym.credit",
    "shapegym.curricula",
    "shapegym.experiments",
    "shapegym.grading",
    "shapegym.learning",
    "shapegym.llm",
    "shapegym.play",
    "shapegym.reward_specs",
    "shapegym.rollouts",
    "shapegym.trl",
    "shapegym.wrappers",
    "shapegym.wrappers.mjlab",
    "shapegym.wrappers.parallel",
    "shapegym.wrappers.torch_reward",
    "shapegym.wrappers.vector",
)
# Names that the guides and examples take from other modules.
DEEPER_PATHS = (
    "shapegym.agents.goal_buffer.GoalReplayBuffer",
    "shapegym.audit.pictures.film_witness",
    "shapegym.benchmark.statistics.pooled_iqm",
    "shapegym.benchmark.statistics.probability_of_improvement",
    "shapegym.envs.office.core.Office",
    "shapegym.envs.single.CoreEnv",
    "shapegym.errors.JudgeError",
    "shapegym.learning.episodes.play",
    "shapegym.replies.SampledReply",
    "shapegym.replies.read_reply",
    "shapegym.reward_specs.machines.description.describe",
    "shapegym.reward_specs.machines.diagram.draw_machines",
    "shapegym.reward_specs.machines.lookup.machines_of",
    "shapegym.reward_specs.presets",
    "shapegym.serving.create_app",
    "shapegym.wrappers.parallel.AgentRows",
    "shapegym.wrappers.parallel.ShapeReward",
)
# Of the attributes that a class's methods set and its body does not declare, the public ones.
INSTANCE_ATTRIBUTES = (
    "core",
    "engine",
    "frozen",
    "nan_episodes",
    "reward",
    "reward_names",
    "reward_spec",
)


def exported_paths() -> list[str]:
    """The names that are accessible after a plain ``import shapegym``."""
    return [f"{package}.{name}" for package in PACKAGES for name in exported(package)]


def public_paths() -> list[str]:
    """The dotted path of every public name."""
    return sorted({*exported_paths(), *DEEPER_PATHS})
