"""How often a few lines of pattern matching win each text task, at each difficulty.

python benchmarks/shortcuts.py
"""

import random
import re

import gymnasium as gym

import shapegym
from shapegym.rollouts import rollout
from shapegym.rollouts.policy import FunctionPolicy


def repair(text: str, rng: random.Random) -> str:
    """Inspect every line, and copy the numbers that this shows."""
    for line, has, note in re.findall(
        r"^(\d)  x = \(x . (\d)\).*# may be [\d or]+(.*)", text, re.M
    ):
        if not note:
            return f"inspect {line}"
        if (wanted := re.findall(r"\d+", note)[-1]) != has:
            return f"edit {line} {wanted}"
    return "submit"


def quest(text: str, rng: random.Random) -> str:
    """Take what the recipe names, open what can be opened, and follow the notes or wander."""
    recipe, seen, held = (
        re.search(f"{one}: (.*)\\.", text)[1].split(", ") for one in ("but", "see", "hold")
    )
    is_ready = {*recipe} <= {*held}
    chores = [f"take {one}" for one in seen if one in recipe or "key" in one]
    boxes = re.findall(r"(\w+) \((shut|locked)\)", text)
    chores += [f"open {box}" for box, lock in boxes if lock == "shut" or f"{box} key" in held]
    chores += ["cook"] * (is_ready and "are in the kitchen" in text)
    for note in ("kitchen" if is_ready else "ingredient|key|container", "unexplored"):
        chores += [f"go {way}" for way in re.findall(rf"^  (\w+): .*(?:{note})", text, re.M)]
    return chores[0] if chores else "go " + rng.choice(re.findall("north|south|east|west", text))


def twenty_questions(text: str, rng: random.Random) -> str:
    """Ask about a trait that some listed items have, and then guess the first."""
    items = re.findall(r"^  (\d+): (.*)", text, re.M)
    traits = re.search(r"Traits: (.*)\.", text)[1].split(", ")
    answered = re.search("Yes to.*", text)[0]
    open_ones = [
        t
        for t in traits
        if t not in answered and 0 < sum(t in has for _, has in items) < len(items)
    ]
    return f"ask {open_ones[0]}" if open_ones and "left: 0" not in text else f"guess {items[0][0]}"


def search(text: str, rng: random.Random) -> str:
    """Follow the pages that repeat the question's words."""
    *relations, person = re.search(r"Who is the (.*)\?", text)[1].replace("the ", "").split(" of ")
    for relation in reversed(relations):
        title = f"Record: the {relation} of {person}"
        if not (known := re.search(rf"{title} is (\w+)", text)):
            page = re.search(rf"(\d)\. {title}", text)
            return f"read {page[1]}" if page else f"search {person}"
        person = known[1]
    return f"answer {person}"


def sat(text: str, rng: random.Random) -> str:
    """Make true any literal of the first unsatisfied clause."""
    literal = rng.choice(re.search(r"Unsatisfied: \((.*?)\)", text)[1].split())
    return f"set {literal.lstrip('-')} {literal[0] != '-'}"


SHORTCUTS = {"Quest": quest, "TwentyQuestions": twenty_questions, "Sat": sat}
SHORTCUTS |= {"Search": search, "Repair": repair}


def success_rate(name: str, difficulty: str, episodes: int) -> float:
    """On held-out levels."""
    env_id, rng = f"shapegym/{name}-v0", random.Random(0)
    env = gym.make(env_id, view="text", difficulty=difficulty)
    policy = FunctionPolicy(lambda step: SHORTCUTS[name](step.obs, rng))
    seeds = shapegym.held_out_seeds(env_id, episodes, difficulty=difficulty)
    return sum(rollout(env, policy, seed).success for seed in seeds) / episodes


if __name__ == "__main__":
    for name in SHORTCUTS:
        levels = gym.make(f"shapegym/{name}-v0").unwrapped.core.DIFFICULTIES
        rates = (f"{success_rate(name, one, 100):.0%}" for one in levels)
        print(f"| {name} | {' | '.join(rates)} |")
