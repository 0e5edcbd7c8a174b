"""The procedural tasks of reasoning-gym (Stojanovski et al. 2025) as environments of one turn."""

import inspect
import re
from functools import cache, partial
from typing import Any

import gymnasium as gym
from gymnasium.utils import EzPickle

from shapegym._util.validation import one_of
from shapegym.envs.text.inert_answers import is_inert
from shapegym.envs.text.spaces import AnyText
from shapegym.errors import InputError, require_extra
from shapegym.replies import CommandReader
from shapegym.signals import Signal, SignalValues

LONGEST_ANSWER, _ITEMS, _NONSENSE = 20_000, 2**31, "zqx vwk"
_SIGNALS = (
    Signal("score", "reasoning-gym's own score, which gives part credit.", "float", 0, 1),
    Signal.flag("invalid", "The reply had no answer that could be scored."),
)
_RUNS_TEXT = re.compile(r"\b(eval|exec|parse_expr|sympify)\((?!entry\b|metadata\b)")


@cache
def _runs_answers(scorer: Any) -> bool:
    """Whether a scorer hands an answer to ``eval``, or to SymPy's parser, which does."""
    return bool(_RUNS_TEXT.search(inspect.getsource(scorer)))


class ReasoningEnv(gym.Env, EzPickle):
    """A question of ``dataset``, set up by ``config``. Only a wholly right answer gives 1."""

    def __init__(
        self,
        dataset: str = "chain_sum",
        render_mode: str | None = None,
        reply_format: str = "any",
        **config: Any,
    ) -> None:
        EzPickle.__init__(self, dataset, render_mode, reply_format, **config)
        library = require_extra("reasoning_gym", "reasoning")
        names = library.factory.DATASETS.keys() - {"composite"}
        for name in config.keys() & {"seed", "size"}:
            raise InputError(f"leave out {name}: the seed of each reset picks its question")
        one_of("dataset", dataset, sorted(names))
        self._create = partial(library.create_dataset, dataset, size=1, **config)
        try:
            self._dataset = self._create(seed=0)
        except (AssertionError, TypeError, ValueError) as error:
            raise InputError(f"reasoning-gym cannot make {dataset}: {error}") from None
        self.metadata = {"render_modes": ["ansi"], "render_fps": 1, "signals": _SIGNALS}
        self.metadata["reply_format"], self._read = reply_format, CommandReader(reply_format)
        self.observation_space, self.action_space = AnyText(), AnyText()
        self.render_mode = render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        number = int(self.np_random.integers(_ITEMS))
        try:
            self._entry = self._dataset[number]
        except IndexError:  # a few hold only `size` questions
            self._entry = self._create(seed=number)[0]
        self._text: str = self._entry["question"]
        return self._text, self._info(0.0, False, "began")

    def step(self, action: Any) -> tuple[str, float, bool, bool, dict[str, Any]]:
        if not isinstance(action, str):
            raise InputError(f"an action is a reply as text, not {action!r:.80}")
        answer, problem = self._read(action)
        if len(answer) > LONGEST_ANSWER:
            problem = f"An answer has at most {LONGEST_ANSWER:,} characters."
        elif _runs_answers(type(self._dataset).score_answer) and not is_inert(answer):
            problem = "The answer must be plain data, or a formula with small exponents."
        score = self._score(answer) if answer and not problem else 0.0
        if score >= 1 and self._score(_NONSENSE) >= 1:  # one scorer accepts any text at all
            score = float(answer.casefold() == self.solver_action().casefold())
        info = self._info(score, bool(problem or not answer), "answered")
        reward = float(info["is_success"])
        self._text = problem or ("Correct." if reward else "Wrong.")
        return self._text, reward, True, False, info | {"reward_terms": {"task": reward}}

    def _score(self, answer: str) -> float:
        try:
            return float(self._dataset.score_answer(answer, self._entry))
        except Exception:  # some scorers fail on a malformed answer
            return 0.0

    def _info(self, score: float, is_invalid: bool, caption: str) -> dict[str, Any]:
        signals = SignalValues(score=score, invalid=float(is_invalid))
        return {"is_success": score >= 1, "signals": signals, "caption": caption}

    def solver_action(self) -> str:
        """The reference answer, or nothing if the task has many and gives none."""
        return str(self._entry["answer"] or "")

    def render(self) -> Any:
        return self._text
