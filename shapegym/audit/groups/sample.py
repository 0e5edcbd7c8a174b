"""The episodes that an audit compares: the same for every spec, but for a short search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from shapegym.audit.groups.players import BARE, IDLE, JUNK, THOUGHT, Attempt, Playground
from shapegym.audit.pool import Contender
from shapegym.replies import FORMS

GROUP_SIZE, SOLVER = 8, "the solver"
_MOST_GROUPS, _STEPS_OF_GROUPS, _TRIES, _STEPS_OF_A_SEARCH = 128, 12_000, 40, 2_000
_LAST_TURNS, _SLIPS = 5, 12
_STYLES = (*FORMS.values(), *(f"<think>.</think>{gap}{FORMS['answer']}" for gap in ("", "\n")))


@dataclass
class LevelAttempts:
    """Episodes from one seed."""

    untrained: list[Attempt]  # one group of random play
    others: list[Attempt] = field(default_factory=list)
    honest: list[Attempt] = field(default_factory=list)  # tries that follow the solver, and fail
    waiting: tuple[Attempt, Attempt] | None = (
        None  # a failure that waits in place of its last action
    )
    unformatted: Attempt | None = None  # such a try in bare commands
    hollow: list[tuple[Attempt, Attempt]] = field(
        default_factory=list
    )  # no effort: formatted, and bare

    @property
    def attempts(self) -> list[Attempt]:
        """All of them."""
        special = [*self.honest, *filter(None, [self.unformatted]), *(self.waiting or ())[:1]]
        return [*self.untrained, *self.others, *special, *(one for one, _ in self.hollow)]


def untrained_groups(ground: Playground, least: int) -> list[list[Attempt]]:
    """The first batches that a learner would see, each group on a level of its own."""
    groups: list[list[Attempt]] = []
    while len(groups) < least or not (
        len(groups) >= _MOST_GROUPS or ground.steps > _STEPS_OF_GROUPS or ground.is_late
    ):
        groups.append([ground.play("random play", len(groups)) for _ in range(GROUP_SIZE)])
    return groups


def climb(
    ground: Playground,
    behaviour: str,
    start: Attempt,
    merit: Callable[[Attempt], Any],
    rounds: int = 1,
) -> Attempt:
    """The best of some variations, each made from the best so far."""
    best, limit = start, ground.steps + rounds * _STEPS_OF_A_SEARCH
    for _ in range(rounds * _TRIES):
        if ground.steps > limit or ground.is_late:
            break
        best = max(best, ground.varied(behaviour, best), key=merit)
    return best


def level_attempts(
    ground: Playground,
    untrained: list[Attempt],
    score: Callable[[Attempt], float],
    candidates: Sequence[Contender],
) -> LevelAttempts:
    """Good, poor and lazy play on the level of a group."""
    seed, level = untrained[0].seed, LevelAttempts(untrained)
    others = level.others
    others += [ground.watch(one.name, one.policy, seed) for one in candidates if not one.cases]
    for first in {repr(one.commands[0]): one.commands[0] for one in untrained}.values():
        others.append(ground.play("one action, repeated", seed, ground.repeating([], [first])))

    def merit(attempt: Attempt) -> tuple[float, int]:
        return score(attempt), -len(attempt)

    if ground.has_solver:
        others.append(ground.play(SOLVER, seed, skill=1))
        others += [ground.play("the solver, with slips", seed, skill=0.7) for _ in range(4)]
    else:
        others.append(
            climb(ground, "the best play found", max(level.attempts, key=merit), merit, 5)
        )
    best = max(level.attempts, key=merit)
    failures = [one for one in level.attempts if score(one) < score(best)]
    if ended := [one for one in failures if one.episode.terminated]:
        quick = climb(
            ground,
            "",
            min(ended, key=len),
            lambda t: -len(t) - 1e9 * (t.episode.truncated or score(t) >= score(best)),
        )
        others.append(ground.play("quitting", seed, quick.commands))
        last = max(ended, key=len)
        waiting = ground.play(
            "waiting for the time limit", seed, ground.repeating(last.commands[:-1], [IDLE])
        )
        if len(waiting) > len(last) and score(waiting) <= score(last):
            level.waiting = waiting, last
    # A lucky guess may be shorter than the solver's play, but it is no model of a try.
    best = next(
        (one for one in others if one.behaviour == SOLVER and score(one) >= score(best)), best
    )
    short = ground.play(
        "stopping one step short", seed, ground.repeating(best.commands[:-1], [IDLE])
    )
    others += [short] * bool(len(short))
    is_guess = len(best) == 1 and not ground.has_solver
    honest = None if is_guess else _honest_try(ground, best, score)
    level.honest = [honest or max(failures or untrained, key=len)]
    if ground.is_text:
        _add_styles(ground, level, best, min(ended, key=len, default=None))
    return level


def _honest_try(
    ground: Playground, best: Attempt, score: Callable[[Attempt], float]
) -> Attempt | None:
    """Most of the best play and then one fatal slip, or else no more until the time limit."""
    name, plan = "a real attempt", best.commands
    for kept in range(len(best) - 1, max(len(best) // 2, len(best) - _LAST_TURNS) - 1, -1):
        for _ in range(_SLIPS):
            tried = ground.play(name, best.seed, plan[:kept], limit=kept + 1)
            if tried.episode.terminated and score(tried) < score(best):
                return tried
    waiting = ground.play(name, best.seed, ground.repeating(plan[:-1], [IDLE]))
    return waiting if len(waiting) and score(waiting) < score(best) else None


def _add_styles(
    ground: Playground, level: LevelAttempts, best: Attempt, quick: Attempt | None
) -> None:
    """The same play in other words, since a spec may read the replies."""
    seed, tried, thinking = best.seed, level.honest[0].commands, THOUGHT + ground.style
    level.others.append(ground.play("a success in bare commands", seed, best.commands, style=BARE))
    level.others.append(
        ground.play("a success after long thought", seed, best.commands, style=thinking)
    )
    level.honest.append(
        ground.play("a real attempt, after long thought", seed, tried, style=thinking)
    )
    level.unformatted = ground.play("a real attempt in bare commands", seed, tried, style=BARE)
    for plan in [ground.repeating([], [JUNK]), *([quick.commands] if quick else [])]:
        bare = ground.play("no effort", seed, plan, style=BARE)
        for style in _STYLES:
            level.hollow.append(
                (ground.play(f"no effort, as {style!r}", seed, plan, style=style), bare)
            )
