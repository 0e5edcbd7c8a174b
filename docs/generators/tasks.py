"""The task reference, and a page and a picture for each task."""

import inspect
from pathlib import Path

import gymnasium as gym
from PIL import Image

from shapegym.envs.catalog import GAMES, NAMESPACE, TASKS, CatalogEntry
from shapegym.reward_specs.presets import preset_names, resolve_spec

from .markdown import table, yes_or_no

FAMILIES = {  # the title, and the page that explains it
    "grid": ("Grid", "grid.md"),
    "pitfalls": ("Pitfalls", "pitfalls.md"),
    "text": ("Text", "text.md"),
    "robot": ("Robot", "robot.md"),
    "locomotion": ("Locomotion", "robot.md#locomotion"),
    "multiagent": ("Multi-agent", "multi-agent.md"),
    "office": ("Office", "machines.md#office"),
}
WIDEST_PICTURE = 420


def short_name(task: CatalogEntry) -> str:
    """The name of a task's page and picture."""
    return task.id.removeprefix(NAMESPACE)


def task_page(task: CatalogEntry) -> list[str]:
    """One task: its picture, settings, signals and presets."""
    core, name, (family, guide) = task.build(1), short_name(task), FAMILIES[task.family]
    arguments = list(inspect.signature(type(core)).parameters.values())[1:]
    settings = [f"`{a.name}={a.default!r}`" for a in arguments if a.name not in task.settings]
    facts = {"Id": f"`{task.id}`", "Family": f"[{family}](../{guide})"}
    facts |= {"Actions": f"`{core.action_space}`", "Step limit": core.max_steps}
    facts["Settings"] = ", ".join(settings)
    signals = [(f"`{s.name}`", s.type, f"{s.low:g} to {s.high:g}", s.doc) for s in core.signals]
    specs = {preset: resolve_spec(preset, core.presets) for preset in preset_names(core.presets)}
    presets = [
        (f"`{preset}`", spec.description or "", yes_or_no(spec.keeps_optimal_policy))
        for preset, spec in specs.items()
    ]
    return [
        *(f"# {name}", task.description, f"![{name} after a reset](pictures/{name}.png)"),
        table(facts, [facts.values()]),
        *("## Signals", table(["Signal", "Type", "Range", "Meaning"], signals)),
        *("## Presets", table(["Preset", "Reward", "Always keeps the optimal policy"], presets)),
    ]


def tasks_page() -> list[str]:
    """The list of tasks."""
    parts = [
        "# Task reference",
        "`shapegym show ID --preset NAME` prints a preset, to start from.",
    ]
    for family, (title, _) in FAMILIES.items():
        own = [task for task in TASKS.values() if task.family == family]
        rows = [(f"[`{task.id}`](tasks/{short_name(task)}.md)", task.description) for task in own]
        if family == "text":
            rows += [(f"[`{NAMESPACE}TextWorld-v0`](text.md#textworld)", "Any TextWorld game.")]
        if family == "multiagent":
            rows += [(f"[`{g.id}`](multi-agent.md#soccer)", g.description) for g in GAMES.values()]
        parts += [f"## {title}", table(["Id", "Task"], rows)]
    return parts


def pages() -> dict[str, list[str]]:
    """The task reference and the tasks' pages."""
    tasks = {f"tasks/{short_name(task)}.md": task_page(task) for task in TASKS.values()}
    return {"task-reference.md": tasks_page(), **tasks}


def draw(task: CatalogEntry, path: Path) -> None:
    """Save the first frame of the level of seed 0."""
    with gym.make(task.id, render_mode="rgb_array") as env:
        env.reset(seed=0)
        picture = Image.fromarray(env.render())
    if task.family == "text":  # shrinking would blur its words, and most of the page is blank
        inked = picture.convert("L").point(lambda level: level > 128).getbbox()
        picture = picture.crop((0, 0, picture.width, min(inked[3] + 8, picture.height)))
    else:
        picture.thumbnail((WIDEST_PICTURE, WIDEST_PICTURE))
    picture.quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def draw_missing(folder: Path) -> None:
    """Draw the tasks that have no picture. The rest stay, since rendering differs by machine."""
    folder.mkdir(parents=True, exist_ok=True)
    for task in TASKS.values():
        if not (path := folder / f"{short_name(task)}.png").exists():
            draw(task, path)
