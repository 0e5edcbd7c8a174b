"""A game as plain text in and out, for language-model agents."""

import re
from difflib import get_close_matches
from typing import Any

import numpy as np

from shapegym._util.masks import Mask
from shapegym.envs.core import Core, Outcome
from shapegym.envs.text.game import Game
from shapegym.envs.text.spaces import AnyText, Prose
from shapegym.replies import FORMS, CommandReader

LONGEST_COMMAND = 200
_FILLER = frozenset(("the", "a", "an", "is", "it", "to", "please", "up", "for", "about", "line"))
_SYNONYMS = {"get": "take", "pick": "take", "unlock": "open", "n": "north", "s": "south"}
_SYNONYMS |= {"e": "east", "w": "west", "walk": "go", "move": "go"}
_MOST_LISTED = 40


def _words(command: str) -> str:
    words = [_SYNONYMS.get(word, word) for word in re.findall(r"[^\W_]+", command.casefold())]
    words = [word for word in words if word not in _FILLER]
    return " ".join(words[words[:1] == ["go"] :])


class TextView(Core):
    """Commands match in any case and spacing. Any other text costs a turn and gets a hint."""

    exported = ("available_commands",)

    def __init__(self, game: Game, reply_format: str = "any") -> None:
        self.game, self._read = game, CommandReader(reply_format, _words)
        self.observation_space, self.action_space = Prose(), AnyText()
        self.rows, self.signals, self.presets = game.rows, game.signals, game.presets
        self.level_key, self.max_steps = game.level_key, game.max_steps
        self._hints = [""] * self.rows

    def available_commands(self, row: int = 0) -> list[str]:
        """The commands that do something now."""
        commands = self.game.commands(self.game.state(row))
        return [
            commands[action] for action in np.flatnonzero(self.game.action_masks()[row]).tolist()
        ]

    def understand(self, row: int, reply: str) -> tuple[int, str]:
        """The game's action for a reply, or -1 and a hint."""
        said, problem = self._read(reply)
        commands = self.game.commands(self.game.state(row))
        available = {
            _words(commands[a]): a for a in np.flatnonzero(self.game.action_masks()[row]).tolist()
        }
        heard = _words(said) if len(said) <= LONGEST_COMMAND else ""
        if heard in available:
            return int(available[heard]), ""
        if len(said) > LONGEST_COMMAND:
            problem = f"A command has at most {LONGEST_COMMAND} characters."
            problem += f" Mark it as {FORMS['answer']}." * (self._read.reply_format == "any")
        elif heard in map(_words, commands):
            problem = "You cannot do that now."
        elif not problem:
            near = get_close_matches(heard, available, n=1)
            problem = "That is not a command."
            problem += f" Did you mean '{commands[available[near[0]]]}'?" if near else ""
        options = [commands[action] for action in available.values()]
        more = ", ..." * (len(options) > _MOST_LISTED)
        return -1, f"{problem} You can: {', '.join(options[:_MOST_LISTED])}{more}.\n"

    def advance(self, actions: np.ndarray, active: Mask) -> Outcome:
        heard = [
            self.understand(row, said) if active[row] else (-1, "")
            for row, said in enumerate(actions)
        ]
        chosen, self._hints = [action for action, _ in heard], [hint for _, hint in heard]
        self.game.max_steps = self.max_steps
        return self.game.advance(np.array(chosen), active)

    def text(self, row: int) -> str:
        return self._hints[row] + self.game.text(row)

    def observe(self) -> tuple[Any, np.ndarray]:
        return tuple(map(self.text, range(self.rows))), self.game.observe()[1]

    def load(self, rows: np.ndarray, states: np.ndarray) -> None:
        self.game.load(rows, states)
        for row in rows:
            self._hints[row] = ""

    def solver_action(self, row: int) -> str:
        return self.game.commands(self.game.state(row))[self.game.solver_action(row)]

    def resized(self, rows: int) -> Core:
        self.game.max_steps = self.max_steps
        return TextView(self.game.resized(rows), self._read.reply_format)  # type: ignore[arg-type]

    def generate(self, rng: np.random.Generator) -> np.ndarray:
        return self.game.generate(rng)

    def identity(self, level: np.ndarray) -> bytes:
        return self.game.identity(level)

    def snapshot(self) -> np.ndarray:
        return self.game.snapshot()

    def captions(self) -> np.ndarray:
        return self.game.captions()

    def render(self, row: int) -> np.ndarray:
        return self.game.render(row)

    def metadata(self) -> dict[str, Any]:
        return self.game.metadata() | {"reply_format": self._read.reply_format}
