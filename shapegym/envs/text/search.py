"""Answer a question of several hops by searching a generated knowledge graph."""

from typing import Any, ClassVar

import numpy as np
from numpy import ndarray

from shapegym._util.compiling import compiled
from shapegym._util.validation import flag, whole_between
from shapegym.envs.text.game import Game, listed
from shapegym.envs.text.turns import FIRST_EVENT, LOST, PENDING, WON
from shapegym.signals import Signal

# Invented names, a syllable from each list.
_NAMES = tuple(
    a + b for b in ("dor", "mik", "van", "lux") for a in ("Ka", "Ze", "Bri", "Tho", "Ny", "Plo")
)
_RELATIONS = ("mentor", "rival", "patron", "heir")
# Without notes, a page says in one of these ways how far it can be trusted, and what it is about.
_SOURCES = (
    ("Sworn testimony", "The town register", "A verified account", "An audited ledger"),
    ("Tavern gossip", "A forged letter", "A retracted claim", "Idle hearsay"),
)
_WORDINGS = (
    ("{b} taught {a}", "{a} studied under {b}", "{a} was the apprentice of {b}"),
    ("{b} competes with {a}", "{a} vies with {b}", "{a} is opposed by {b}"),
    ("{b} funds {a}", "{a} is sponsored by {b}", "{a} lives on grants from {b}"),
    ("{b} inherits from {a}", "{a} leaves everything to {b}", "{a} is succeeded by {b}"),
)
_MOST_PAGES, _MOST_HOPS, _NOBODY = 8, 4, -1
_SEARCH_COST, _READ_COST = 2, 1
_SEARCHED, _FOUND, _BYSTANDER, _RUMOUR = range(FIRST_EVENT, FIRST_EVENT + 4)
# Actions: search each name, read each page of the results, answer with each name.


@compiled()
def _trail(s: Any) -> tuple[int, int]:
    """How many hops the records read so far cover, and whom they lead to."""
    head = s.start
    for hop in range(s.hops):
        page = 0
        while s.rumour[head, page] or s.relation[head, page] != s.asked[hop]:
            page += 1
        if not s.read[head, page]:
            return hop, head
        head = s.about[head, page]
    return s.hops, head


@compiled()
def _play(states: ndarray, actions: ndarray, events: ndarray) -> None:
    for row in range(len(states)):
        if events[row] == PENDING:
            s, page = states[row, 0], actions[row] - states[row, 0].people
            if page < 0:
                s.query, s.cost, events[row] = actions[row], _SEARCH_COST, _SEARCHED
            elif page < s.pages:
                before = _trail(s)[0]
                s.read[s.query, page], s.cost = 1, _READ_COST
                events[row] = _RUMOUR if s.rumour[s.query, page] else _BYSTANDER
                if _trail(s)[0] > before:
                    events[row] = _FOUND
            else:
                s.cost, events[row] = 0, WON if page - s.pages == s.answer else LOST


@compiled()
def _look(
    states: ndarray, features: ndarray, context: ndarray, mask: ndarray, out: ndarray
) -> None:
    for row in range(len(states)):
        s, pages_read = states[row, 0], 0
        done, head = _trail(s)
        answers = s.people + s.pages
        mask[row, s.start] = 1
        for person in range(s.people):
            for page in range(s.pages):
                if s.read[person, page]:
                    pages_read += 1
                    named = s.about[person, page]
                    mask[row, named] = 1
                    features[row, answers + named, 4 + s.rumour[person, page]] = 1
            features[row, person, 0] = features[row, answers + person, 2] = 1
            mask[row, answers + person] = 1
        features[row, head, 3] = features[row, answers + head, 3] = 1
        for page in range(s.pages if s.query != _NOBODY else 0):
            action = s.people + page
            mask[row, action] = features[row, action, 1] = 1
            features[row, action, 3] = done < s.hops and s.relation[s.query, page] == s.asked[done]
            features[row, action, 4] = s.read[s.query, page]
            features[row, action, 5] = s.rumour[s.query, page]
        context[row, 0], context[row, 1], context[row, 2] = (
            done / s.hops,
            done == s.hops,
            s.query == head,
        )
        out[0, row], out[1, row], out[2, row] = (
            done,
            s.hops - done,
            s.query == head and done < s.hops,
        )
        out[3, row], out[4, row] = pages_read, s.cost


class Search(Game):
    """Search a name to list its pages, read pages, and answer once. Rumours are false."""

    secret = "every document"
    STATE = np.dtype(
        [(name, "i2") for name in ("people", "pages", "hops", "start", "answer", "query", "cost")]
        + [("asked", "i2", (_MOST_HOPS,))]
        + [
            (name, "i2", (len(_NAMES), _MOST_PAGES))
            for name in ("relation", "about", "rumour", "read")
        ]
    )
    SIGNALS = (
        Signal(
            "evidence_found", "Hops of the question that records read cover.", "int", 0, _MOST_HOPS
        ),
        Signal("evidence_missing", "Hops still to cover.", "int", 0, _MOST_HOPS, scale=2),
        Signal.flag("on_trail", "The results on show hold the next record needed."),
        Signal("pages_read", "Different pages read, useful or not.", "int", 0, 200, scale=5),
        Signal("call_cost", "What the last tool call cost: 2 to search, 1 to read.", "int", 0, 2),
    )
    CAPTIONS = (
        "answered correctly",
        "answered wrongly",
        "searched for a name",
        "read a record that the question needs",
        "read a record that adds nothing",
        "read a rumour",
    )
    play, look = staticmethod(_play), staticmethod(_look)
    presets = ("text/search",)
    DIFFICULTIES: ClassVar = {
        "tiny": {"people": 6, "hops": 1, "relations": 2, "distractors": 0, "max_steps": 4}
        | {"has_few_variants": True},
        "easy": {"people": 8, "hops": 2, "relations": 2, "distractors": 1, "max_steps": 12}
        | {"has_few_variants": True},
        "medium": {},
        "hard": {"people": 24, "hops": 4, "relations": 4, "distractors": 4, "max_steps": 14}
        | {"notes": False},
    }

    def __init__(
        self,
        rows: int,
        people: int = 16,
        hops: int = 3,
        relations: int = 3,
        distractors: int = 2,
        max_steps: int = 20,
        notes: bool = True,
    ) -> None:
        self._has_notes = flag("notes", notes)
        self._hops = whole_between("hops", hops, 1, _MOST_HOPS)
        self._people = whole_between("people", people, max(hops + 1, 3), len(_NAMES))
        self._relations = whole_between("relations", relations, 1, len(_RELATIONS))
        self._pages = relations + whole_between(
            "distractors", distractors, 0, _MOST_PAGES - relations
        )
        super().__init__(rows, 2 * people + self._pages, 6, 3, max_steps)
        self.level_key = ("Search", people, hops, relations, distractors)

    def deal(self, state: Any, rng: np.random.Generator) -> None:
        people, pages, relations = self._people, self._pages, self._relations
        everyone = np.arange(people)[:, None]
        facts = (everyone + rng.integers(1, people, (people, relations))) % people
        chain, asked = (
            rng.permutation(people)[: self._hops + 1],
            rng.integers(relations, size=self._hops),
        )
        facts[chain[:-1], asked] = chain[1:]
        kind = rng.random((people, pages)).argsort(1)
        rumour = kind >= relations
        relation = np.where(rumour, rng.integers(relations, size=kind.shape), kind)
        about = (facts[everyone, relation] + rumour * rng.integers(1, people, kind.shape)) % people
        for name, table in (("relation", relation), ("about", about), ("rumour", rumour)):
            state[name][:people, :pages] = table
        state["people"], state["pages"], state["hops"] = people, pages, self._hops
        state["start"], state["answer"], state["query"] = chain[0], chain[-1], _NOBODY
        state["asked"][: self._hops] = asked

    def solve(self, state: Any) -> int:
        done, head = _trail(state)
        if done == self._hops:
            return self._people + self._pages + head
        if state["query"] != head:
            return head
        needed = (state["relation"][head] == state["asked"][done]) & (state["rumour"][head] == 0)
        return self._people + needed.argmax()

    def commands(self, state: Any) -> list[str]:
        names, reads = _NAMES[: self._people], [f"read {page + 1}" for page in range(self._pages)]
        return [f"search {name}" for name in names] + reads + [f"answer {name}" for name in names]

    def _page(self, state: Any, person: int, page: int, is_open: bool) -> str:
        rumour, relation, about = (state[k][person, page] for k in ("rumour", "relation", "about"))
        if self._has_notes:
            title = (
                f"{('Record', 'Rumour')[rumour]}: the {_RELATIONS[relation]} of {_NAMES[person]}"
            )
            return title + f" is {_NAMES[about]}." * is_open
        style = person + page + state["start"]
        names = {"a": _NAMES[person], "b": _NAMES[about] if is_open else "someone"}
        return f"{_SOURCES[rumour][style % 4]}: {_WORDINGS[relation][style % 3].format(**names)}."

    def describe(self, state: Any) -> str:
        hops = "".join(f"the {_RELATIONS[r]} of " for r in state["asked"][: self._hops][::-1])
        query = state["query"]
        pages = range(0 if query == _NOBODY else self._pages)
        notes = [f"  {self._page(state, n, p, True)}" for n, p in np.argwhere(state["read"])]
        return "\n".join(
            [
                f"Who is {hops}{_NAMES[state['start']]}?",
                "'search NAME' (one you have met), 'read NUMBER', or 'answer NAME' once.",
                f"It is one of: {listed(_NAMES[: self._people])}.",
                "Results:" + " none yet" * int(query == _NOBODY),
                *(
                    f"  {p + 1}. {self._page(state, query, p, False)}"
                    + " (read)" * int(state["read"][query, p])
                    for p in pages
                ),
                "You have read:" + " nothing" * (not notes),
                *notes,
            ]
        )
