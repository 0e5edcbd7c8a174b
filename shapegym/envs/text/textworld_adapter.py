"""Real TextWorld games (Côté et al. 2018) as Gymnasium environments."""

import tempfile
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.utils import EzPickle

from shapegym._util.validation import positive_int
from shapegym.envs.text.spaces import LONGEST_TEXT, AnyText, Prose
from shapegym.errors import InputError, require_extra
from shapegym.replies import CommandReader
from shapegym.signals import Signal, SignalValues

_SIGNALS = (
    Signal("score", "The game's running score.", "float"),
    Signal("commands_to_win", "Commands left in TextWorld's own solution.", "int", 0, scale=5),
    Signal.flag("lost", "The game can no longer be won."),
)


class TextWorldEnv(gym.Env, EzPickle):
    """Plays ``game_file``, or a game generated from the other settings. Winning gives 1."""

    def __init__(
        self,
        game_file: str | PathLike[str] | None = None,
        rooms: int = 3,
        objects: int = 5,
        length: int = 3,
        game_seed: int = 0,
        max_steps: int = 50,
        render_mode: str | None = None,
        reply_format: str = "any",
    ) -> None:
        EzPickle.__init__(
            self, game_file, rooms, objects, length, game_seed, max_steps, render_mode, reply_format
        )
        textworld = require_extra("textworld", "textworld")
        self.metadata = {"render_modes": ["ansi"], "render_fps": 1, "signals": _SIGNALS}
        self.metadata |= {"presets": ("text/textworld",), "reply_format": reply_format}
        self._read = CommandReader(reply_format, _spaced)
        self.observation_space, self.action_space = Prose(), AnyText()
        self.max_steps, self.render_mode = positive_int("max_steps", max_steps), render_mode
        self._folder = tempfile.TemporaryDirectory()
        if game_file is None:
            options = textworld.GameOptions()
            options.nb_rooms, options.nb_objects = (
                positive_int("rooms", rooms),
                positive_int("objects", objects),
            )
            options.quest_length, options.seeds = positive_int("length", length), game_seed
            options.path = str(Path(self._folder.name, "game.z8"))
            game_file = textworld.make(options)[0]
        if not Path(game_file).is_file():
            raise InputError(f"there is no game file {game_file}")
        facts = ("won", "lost", "score", "policy_commands", "admissible_commands", "objective")
        self._game = textworld.start(
            str(game_file), textworld.EnvInfos(**dict.fromkeys(facts, True))
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._steps = self._game.reset(), 0
        self._text = _printable(self._state["feedback"].rpartition("$$")[2])  # after the banner
        return self._text, self._info("began")

    def step(self, action: Any) -> tuple[str, float, bool, bool, dict[str, Any]]:
        if not isinstance(action, str):
            raise InputError(f"an action is a command as text, not {action!r}")
        said, problem = self._read(action)
        command = _spaced(said)
        # The interpreter also obeys save, restore and the like, which touch files or rewind time.
        obeyed = command in self.available_commands()
        if obeyed:
            self._state = self._game.step(command)[0]
            self._text = _printable(self._state["feedback"])
        else:
            offered = ", ".join(self.available_commands())
            self._text = _printable(f"{problem or 'You cannot do that.'} You can: {offered}.")
        self._steps += 1
        won = bool(self._state["won"])
        info = self._info(f"did '{command}'" if obeyed else "did nothing")
        info["reward_terms"] = {"task": float(won)}
        return (
            self._text,
            float(won),
            won or bool(self._state["lost"]),
            self._steps >= self.max_steps,
            info,
        )

    def _info(self, caption: str) -> dict[str, Any]:
        state = self._state
        values = (state["score"], len(state["policy_commands"] or ()), state["lost"])
        signals = SignalValues((s.name, float(v)) for s, v in zip(_SIGNALS, values, strict=True))
        return {"is_success": bool(state["won"]), "signals": signals, "caption": caption}

    def available_commands(self) -> list[str]:
        """The commands that the game accepts now."""
        return [command.lower() for command in self._state["admissible_commands"]]

    def solver_action(self) -> str:
        """The next command of TextWorld's own solution."""
        return (self._state["policy_commands"] or ["look"])[0]

    def render(self) -> Any:
        return self._text

    def close(self) -> None:
        self._game.close()
        self._folder.cleanup()


def _spaced(command: str) -> str:
    return " ".join(command.lower().split())


def _printable(text: str) -> str:
    return "".join(c for c in text if c == "\n" or " " <= c <= "~").strip()[:LONGEST_TEXT]
