"""Ask the model for specs, and check and audit each. A refused one goes back with the reason."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from shapegym.audit import audit
from shapegym.errors import ModelError, ModelUnavailable, SpecError
from shapegym.experiments import Experiment
from shapegym.llm.briefing import turn
from shapegym.llm.forms import Form, refuse_foreign
from shapegym.llm.outcome import Candidate
from shapegym.llm.starting_point import AUDIT, SECONDS, finding_of
from shapegym.model_clients import LanguageModel, Messages, Question, Reply
from shapegym.model_clients.prompts import render
from shapegym.reward_specs import RewardSpec
from shapegym.rollouts import Task
from shapegym.rollouts.inspection import check_spec

_TEMPERATURE = 0.7
REFUSED = ("invalid", "exploitable")


class Proposals:
    """The candidates of one design, in the order in which they came."""

    def __init__(
        self,
        task: Task,
        experiment: Experiment,
        model: LanguageModel | None,
        form: Form,
        sparse: dict[str, Any],
        say: Callable[[str], None],
    ) -> None:
        self._task, self._experiment, self._model, self._form = task, experiment, model, form
        self._request, self._sparse, self._say = experiment.record["request"], sparse, say
        self.candidates: list[Candidate] = []

    def _replies(self, seeds: dict[str, int], messages: Messages) -> list[Reply]:
        stored = {name: self._experiment.steps.get(f"reply {name}") for name in seeds}
        missing = [name for name, reply in stored.items() if not reply or reply["is_outage"]]
        if missing and self._model:
            self._say(f"Asking {self._model.name} for {', '.join(missing)}")
            question = Question(messages, self._form.schema(), self._form.max_tokens, _TEMPERATURE)
            first = 1_000_000 * self._request["seed"]
            replies = self._model.sample(question, [first + seeds[name] for name in missing])
            self._experiment.put(
                {f"reply {k}": asdict(one) for k, one in zip(missing, replies, strict=True)}
            )
            outages = [reply for reply in replies if reply.is_outage]
            if len(outages) == len(replies) or (outages and not self._model.budget.calls_left()):
                raise ModelUnavailable(
                    f"{outages[-1].failure}. The work so far is in {self._experiment.folder}, and "
                    "the same command with that as --out resumes from there"
                )
        unasked = {"failure": "the record has no such reply"}
        return [Reply(**self._experiment.steps.get(f"reply {name}", unasked)) for name in seeds]

    def ask(self, number: int, prompt: Messages) -> list[Candidate]:
        """A round's candidates that passed."""
        seeds = {f"{number}.{n}": 1000 * number + n for n in range(1, self._request["samples"] + 1)}
        passed = []
        for (name, seed), reply in zip(seeds.items(), self._replies(seeds, prompt), strict=True):
            candidate, messages = self._from_reply(name, reply), prompt
            for revision in range(1, self._request["revisions"] + 1):
                if candidate.status not in REFUSED:
                    break
                critique = turn("user", render("design_critic", problem=candidate.reason))
                messages = [*messages, turn("assistant", candidate.reply), critique]
                self._experiment.put({f"prompt {name}.{revision}": messages})
                (revised,) = self._replies({f"{name}.{revision}": seed + 100 * revision}, messages)
                candidate = self._from_reply(f"{name}.{revision}", revised)
            passed += [candidate] * (candidate.status == "passed")
        return passed

    def _from_reply(self, name: str, reply: Reply) -> Candidate:
        candidate = Candidate(name, reply.text)
        try:
            refuse_foreign(data := reply.data())
            written = self._form.to_spec(data).to_dict()
            for taken in written["terms"].keys() & self._sparse.get("terms", ()):
                raise SpecError(f"the name {taken!r} is taken by the sparse reward")
            terms = self._sparse.get("terms", {}) | written["terms"]
            candidate.spec = written | self._sparse | {"terms": terms}
        except ModelError as error:
            candidate.status, candidate.reason = "failed", str(error)
        except SpecError as error:
            candidate.status, candidate.reason = "invalid", str(error)
        return self.enter(candidate)

    def enter(self, candidate: Candidate, finding: dict[str, Any] | None = None) -> Candidate:
        """Check a candidate and list it. It is audited, unless its ``finding`` is given."""
        if candidate.spec is not None:
            if twin := next((c for c in self.candidates if c.spec == candidate.spec), None):
                candidate.status, candidate.reason = "duplicate", f"the same as {twin.name}"
            else:
                found = finding or self._experiment.once(
                    f"audit {candidate.name}", lambda: self._audit(candidate.spec)
                )
                candidate.verdict, candidate.reason = found["verdict"], found["reason"]
                if found["verdict"] in REFUSED:
                    candidate.status = found["verdict"]
        self.candidates.append(candidate)
        reason = f": {candidate.reason}"[:200] * bool(candidate.reason)
        self._say(f"{candidate.name}: {candidate.status}{reason}")
        return candidate

    def adds_only_potentials(self, data: Any) -> bool:
        """Whether a spec has the optimal policies of the sparse reward, whatever its weights."""
        spec, sparse = RewardSpec.from_dict(data), RewardSpec.from_dict(self._sparse)
        added = {name: term for name, term in spec.terms.items() if sparse.terms.get(name) != term}
        kept = spec.task_weight == sparse.task_weight and sparse.terms.keys() <= spec.terms.keys()
        return (
            kept
            and spec.model_copy(update={"terms": added, "task_weight": 1.0}).keeps_optimal_policy
        )

    def _audit(self, data: Any) -> dict[str, Any]:
        try:
            spec, _ = check_spec(data, self._task)
            seconds = 1 if self.adds_only_potentials(data) else SECONDS  # nothing new to find
            return finding_of(self._task, audit(self._task, spec, seconds=seconds, **AUDIT))
        except SpecError as error:
            return {"verdict": "invalid", "reason": str(error)}
