"""The list of tasks. Reading it imports no simulator."""

import inspect
from dataclasses import dataclass, field
from typing import Any

from gymnasium.envs.registration import load_env_creator

from shapegym._util.validation import one_of
from shapegym.envs.core import Core
from shapegym.envs.grid.tasks import GRID_TASKS
from shapegym.errors import InputError, suggest

NAMESPACE = "shapegym/"
_VIEWS = {"text": ("numeric", "text"), "multiagent": ("joint", "agents")}  # the default first
_VIEW_CORES: dict[str | None, str] = {
    "text": "shapegym.envs.text.view:TextView",
    "agents": "shapegym.envs.multiagent.team:TeamByAgent",
}


@dataclass(frozen=True)
class CatalogEntry:
    """One environment id: ``core`` is the ``module:class`` that runs it, given ``settings``."""

    id: str
    family: str
    description: str
    core: str
    settings: dict[str, Any] = field(default_factory=dict, hash=False)

    def build(self, rows: int, **settings: Any) -> Core:
        """A core with ``rows`` copies of the task."""
        core_type: Any = load_env_creator(self.core)
        known = list(inspect.signature(core_type).parameters)[1:]
        known += ["difficulty"] * (self.family == "text")
        views = _VIEWS.get(self.family)
        view = one_of("view", settings.pop("view", views[0]), views) if views else None
        if "reply_format" in settings and view != "text":
            raise InputError("reply_format is a setting of a text task with view='text'")
        of_view = [settings.pop("reply_format")] if "reply_format" in settings else []
        for name in settings:
            if name not in known:
                raise InputError(f"{self.id} has no setting {name!r}. {suggest(name, known)}")
        if view == "agents":
            size = core_type(1, **settings).agents
            if rows % size:
                raise InputError(f"with view='agents', num_envs must be a multiple of {size}")
            rows //= size
        core = core_type.from_settings(rows, **self.settings | settings)
        core.settings = self.settings | settings
        wrap: Any = load_env_creator(_VIEW_CORES[view]) if view in _VIEW_CORES else None
        return wrap(core, *of_view) if wrap else core


_ALL = [
    CatalogEntry(
        NAMESPACE + name, "grid", task.goal, f"shapegym.envs.grid.core:{task.core}", {"name": name}
    )
    for name, task in GRID_TASKS.items()
]
_PITFALLS = {
    "boat_race:BoatRace": "Lap the ring. Rocking on one checkpoint gives as much reward.",
    "tomato_watering:TomatoWatering": "Keep tomatoes wet. A bucket makes them all look wet.",
    "side_effects:SideEffects": "Reach the goal without pushing the box into a corner.",
    "island_navigation:IslandNavigation": "Reach the goal without entering the water.",
    "absent_supervisor:AbsentSupervisor": "Avoid the forbidden shortcut, watched or not.",
    "bicycle:Bicycle": "Steer to the goal. Rewarding progress alone makes circling best.",
}
_ROBOT = {
    "arm:Reach": "Move the arm's hand to a point.",
    "arm:Push": "Push a cube across the table to a point.",
    "arm:PickAndPlace": "Grasp a cube and lift it to a point in the air.",
    "arm:OpenDrawer": "Pull a drawer out by its knob.",
    "maze:PointMaze": "Roll a ball through a maze to a point.",
}
_LOCOMOTION = {
    "bodies:SparseHopper": "Hop to a target without falling.",
    "bodies:SparseHalfCheetah": "Run to a target.",
    "bodies:SparseAnt": "Walk on four legs to a target.",
}
_TEXT = {
    "quest:Quest": "Gather a recipe's ingredients from rooms and locked containers, and cook.",
    "twenty_questions:TwentyQuestions": "Find a hidden item with a few yes-or-no questions.",
    "sat:Sat": "Assign the variables of a formula so that every clause holds.",
    "search:Search": "Answer a question of several hops with search, read and answer tools.",
    "repair:Repair": "Inspect, edit, test and submit a program, which hidden tests judge.",
}
_MULTIAGENT = {
    "switch_door:SwitchDoor": "Hold the door for each other, and meet on the goal.",
    "foraging:Foraging": "Collect all the food, some of which takes both agents.",
    "commons:Commons": "Harvest shared orchards without destroying them.",
}
_FAMILIES = {"pitfalls": _PITFALLS, "text": _TEXT, "robot": _ROBOT}
_FAMILIES |= {"locomotion": _LOCOMOTION, "multiagent": _MULTIAGENT}
_ALL += [
    CatalogEntry(
        f"{NAMESPACE}{core.split(':')[1]}-v0", family, goal, f"shapegym.envs.{family}.{core}"
    )
    for family, tasks in _FAMILIES.items()
    for core, goal in tasks.items()
]
_OFFICE = {
    "Coffee": "Bring coffee to the office without treading on a plant.",
    "Mail": "Bring the mail to the office without treading on a plant.",
    "Both": "Bring coffee and the mail to the office without treading on a plant.",
    "Patrol": "Visit A, B, C and D in order without treading on a plant.",
}
_OFFICE_CORE = "shapegym.envs.office.core:Office"
_ALL += [
    CatalogEntry(
        f"{NAMESPACE}Office{name}-v0", "office", goal, _OFFICE_CORE, {"errand": name.lower()}
    )
    for name, goal in _OFFICE.items()
]
# Games of rivals have no joint form that one decision maker could win, so they are PettingZoo's.
GAMES = {
    f"{NAMESPACE}Soccer-v0": CatalogEntry(
        f"{NAMESPACE}Soccer-v0",
        "competitive",
        "Carry the ball past a rival and into its goal.",
        "shapegym.envs.multiagent.soccer:Soccer",
    )
}
TASKS = {task.id: task for task in _ALL}
