"""Gather a recipe's ingredients from rooms and containers, and cook them."""

from typing import Any, ClassVar

import numpy as np
from scipy.sparse.csgraph import shortest_path

from shapegym._util.validation import flag, whole_between
from shapegym.envs.text import quest_rules as rules
from shapegym.envs.text.game import Game, listed
from shapegym.envs.text.quest_rules import HELD, IN_BOX, KEY, NEEDED, NONE, SPARE
from shapegym.signals import Signal

_DIRECTIONS = ("north", "east", "south", "west")
_ROOMS = ("hall", "cellar", "garden", "study", "attic", "pantry", "shed", "porch")
# Without notes, the recipe describes its ingredients and does not name them.
_DESCRIPTIONS = {
    "flour": "ground wheat",
    "egg": "what a hen lays",
    "butter": "churned cream",
    "honey": "what bees make",
    "onion": "a bulb that brings tears",
    "apple": "the fruit of cider",
    "rice": "the grain of paddies",
    "cheese": "aged curds",
    "lemon": "a sour yellow fruit",
    "mint": "a cooling herb",
    "carrot": "an orange root",
    "pepper": "the partner of salt",
}
_FOODS = tuple(_DESCRIPTIONS)
_BOXES = ("crate", "chest", "cupboard")
_NOTES = ("unexplored rooms", "the kitchen", "an ingredient", "a key", "a container you can open")
_KINDS = ("an ingredient of the recipe", "a key", "food that is not in the recipe")


class Quest(Game):
    """``length`` ingredients are needed. Each container holds something needed, and all but the
    first are locked. Cooking with anything missing, or with other food in hand, loses."""

    secret = "where everything is"
    STATE = rules.STATE
    SIGNALS = (
        Signal("ingredients_missing", "Ingredients of the recipe not held.", "int", 0, 6, scale=2),
        Signal("wrong_food_held", "Food held that would spoil the meal.", "int", 0, 12),
        Signal("chores_left", "Things still to take, open or put down.", "int", 0, 15, scale=5),
        Signal(
            "dist_to_chore",
            "Moves to the nearest chore, or then the kitchen.",
            "int",
            0,
            7,
            scale=2,
        ),
        Signal.flag("in_kitchen", "The player is in the kitchen."),
        Signal("rooms_visited", "Different rooms entered.", "int", 1, rules.MOST_ROOMS, scale=4),
    )
    CAPTIONS = (
        *("cooked the meal", "spoiled the meal", "went back to a known room", "entered a new room"),
        *(f"{verb} {kind}" for verb in ("took", "dropped") for kind in _KINDS),
        "opened a container",
    )
    play, look = staticmethod(rules.play), staticmethod(rules.look)
    presets = ("text/quest",)
    DIFFICULTIES: ClassVar = {
        "tiny": {"rooms": 2, "length": 1, "objects": 1, "containers": 0, "max_steps": 4}
        | {"has_few_variants": True},
        "easy": {"rooms": 3, "length": 1, "objects": 3, "containers": 0, "has_few_variants": True},
        "medium": {},
        "hard": {"rooms": 8, "length": 4, "objects": 12, "containers": 3, "notes": False}
        | {"max_steps": 70},
    }

    def __init__(
        self,
        rows: int,
        rooms: int = 5,
        length: int = 2,
        objects: int = 6,
        containers: int = 2,
        max_steps: int | None = None,
        notes: bool = True,
    ) -> None:
        self._has_notes = flag("notes", notes)
        self._rooms = whole_between("rooms", rooms, 2, rules.MOST_ROOMS)
        self._length = whole_between("length", length, 1, 6)
        self._boxes = whole_between("containers", containers, 0, min(rules.MOST_BOXES, 2 * length))
        self._keys = max(containers - 1, 0)
        self._things = whole_between("objects", objects, length + self._keys, rules.MOST_THINGS)
        if max_steps is None:
            max_steps = (rooms + 4) * (length + self._keys + containers + 1)
        super().__init__(rows, 5 + objects + containers, 12, 3, max_steps)
        self.level_key = ("Quest", rooms, length, objects, containers)

    def deal(self, state: Any, rng: np.random.Generator) -> None:
        rooms, things, boxes = self._rooms, self._things, self._boxes
        state["rooms"], state["things"], state["boxes"] = rooms, things, boxes
        self._build_house(state, rng)
        state["here"], state["kitchen"] = rng.permutation(rooms)[:2]
        state["visited"][state["here"]] = 1
        state["room_name"] = rng.permutation(len(_ROOMS))
        order = rng.permutation(things)
        needed, keys = order[: self._length], order[self._length :][: self._keys]
        state["role"][:things] = SPARE
        state["role"][needed], state["role"][keys] = NEEDED, KEY
        state["thing_name"] = rng.permutation(len(_FOODS))
        state["place"][:things] = rng.integers(rooms, size=things)
        state["box_room"][:boxes], state["box_key"][:boxes] = (
            rng.integers(rooms, size=boxes),
            [NONE, *keys][:boxes],
        )
        for box in range(
            boxes
        ):  # each holds the key of the next, or an ingredient: never a dead end
            last = box == boxes - 1
            own = needed[:1] if last else keys[box : box + 1]
            if not last and box + 1 < self._length and rng.random() < 0.5:
                own = needed[box + 1 : box + 2]
            state["place"][own] = IN_BOX + box

    def _build_house(self, state: Any, rng: np.random.Generator) -> None:
        rooms, exits, spots = self._rooms, state["exit"], [0j]
        exits[:] = NONE
        joined = np.zeros((rooms, rooms))
        while len(spots) < rooms:
            room, direction = rng.integers((len(spots), 4))
            if (spot := spots[room] + 1j ** int(direction)) not in spots:
                exits[room, direction], exits[len(spots), direction ^ 2] = len(spots), room
                joined[room, len(spots)] = 1
                spots.append(spot)
        moves = state["moves"][:rooms, :rooms] = shortest_path(joined, directed=False)
        beyond = np.where(exits[:rooms, :, None] == NONE, rooms, moves[exits[:rooms]])
        state["way"][:rooms, :rooms] = beyond.argmin(1)

    def observe(self) -> tuple[Any, np.ndarray]:
        obs, values = super().observe()
        if not self._has_notes:
            obs["actions"][:, : len(_DIRECTIONS), : len(_NOTES)] = 0
        return obs, values

    def solve(self, state: Any) -> int:
        room, action = rules.next_errand(state)
        return action if room == state["here"] else state["way"][state["here"], room]

    def _names(self, state: Any) -> list[str]:
        keys = {
            key: f"{box} key"
            for key, box in zip(state["box_key"][: self._boxes], _BOXES, strict=False)
        }
        return [
            keys.get(thing, _FOODS[state["thing_name"][thing]]) for thing in range(self._things)
        ]

    def commands(self, state: Any) -> list[str]:
        verbs = np.where(state["place"] == HELD, "drop", "take")
        handling = [f"{verb} {name}" for verb, name in zip(verbs, self._names(state), strict=False)]
        opening = [f"open {box}" for box in _BOXES[: self._boxes]]
        return [f"go {direction}" for direction in _DIRECTIONS] + handling + opening + ["cook"]

    def describe(self, state: Any) -> str:
        here, names = state["here"], self._names(state)

        def those(test: Any) -> str:
            return listed(sorted(name for thing, name in enumerate(names) if test(thing)))

        def box_text(box: int) -> str:
            shut = "shut" if state["box_key"][box] == NONE else "locked"
            return f"{_BOXES[box]} ({'open' if state['box_open'][box] else shut})"

        notes = np.zeros((4, len(_NOTES)), np.float32)
        rules.write_notes(state, notes)
        boxes = range(self._boxes)
        recipe = those(lambda thing: state["role"][thing] == NEEDED)
        if not self._has_notes:
            recipe = listed(sorted(_DESCRIPTIONS[food] for food in recipe.split(", ")))
        room = "kitchen" if here == state["kitchen"] else _ROOMS[state["room_name"][here]]
        nearby = listed(box_text(box) for box in boxes if state["box_room"][box] == here)
        opened = listed(_BOXES[box] for box in boxes if state["box_open"][box])
        exits = {
            name: listed(np.compress(notes[direction], _NOTES))
            for direction, name in enumerate(_DIRECTIONS)
            if state["exit"][here, direction] != NONE
        }
        ways = ["Exits, and what you have seen that way:"]
        ways += [f"  {name}: {seen}" for name, seen in exits.items()]
        return "\n".join(
            [
                f"In the kitchen, 'cook' holding no food but: {recipe}.",
                "'go DIRECTION', 'take THING', 'drop THING', 'open CONTAINER'.",
                f"You are in the {room}.",
                f"You see: {those(lambda thing: rules.room_of(state, thing) == here)}.",
                f"Containers here: {nearby}.",
                f"You hold: {those(lambda thing: state['place'][thing] == HELD)}.",
                f"You have opened: {opened}.",
                *(ways if self._has_notes else [f"Exits: {listed(exits)}."]),
            ]
        )
