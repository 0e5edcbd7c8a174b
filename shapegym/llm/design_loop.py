"""The design loop: survey, then propose, race, vary and reflect in each round, and confirm."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from shapegym.errors import InputError
from shapegym.experiments import Experiment, Runner
from shapegym.experiments.formats import DESIGN
from shapegym.llm import briefing
from shapegym.llm.forms import FORMS
from shapegym.llm.outcome import LEAST_GAIN, Candidate, Design, commented
from shapegym.llm.proposals import Proposals
from shapegym.llm.starting_point import present_reward, sparse_reward
from shapegym.llm.survey import Survey, survey
from shapegym.llm.trials import SPARSE, Say, Trials
from shapegym.llm.variants import variants_of
from shapegym.model_clients import LanguageModel, Messages
from shapegym.reward_specs import RewardSpec
from shapegym.rollouts import Task

SPEC, FRESH_SEEDS = "reward.yaml", 5


def run_design(
    task: Task,
    request: dict[str, Any],
    folder: Path,
    model: LanguageModel | None,
    runner: Runner,
    say: Say | None,
    recorded: Mapping[str, Any] | None = None,
) -> Design:
    """Do what is not yet in the folder or in ``recorded``, which holds entries of a record."""
    with Experiment.open(folder, DESIGN, request) as experiment:
        if recorded and not experiment.steps:
            experiment.update(**recorded)
        replies = (step for name, step in experiment.steps.items() if name.startswith("reply "))
        if not experiment.result or (model and any(reply["is_outage"] for reply in replies)):
            loop = _Loop(task, experiment, model, runner, say or (lambda line: None))
            experiment.finish(loop.run().to_dict())
        result = Design.from_dict(folder, experiment.result)
        if result.best:
            surveyed = experiment.steps.get("survey")
            signals = Survey.from_dict(surveyed).quantities if surveyed else ()
            text = commented(result, request, [*task.interface.signals, *signals])
            experiment.write(SPEC, text.encode())
    return result


class _Loop:
    def __init__(
        self,
        task: Task,
        experiment: Experiment,
        model: LanguageModel | None,
        runner: Runner,
        say: Say,
    ) -> None:
        self._task, self._experiment, self._say = task, experiment, say
        self._request = request = experiment.record["request"]
        look = partial(survey, task, RewardSpec().gamma, request["settings"]["steps"])
        self._survey = Survey.from_dict(experiment.once("survey", lambda: look().to_dict()))
        say(self._survey.evidence or "Exploration found no successful episode to learn from.")
        self._sparse = experiment.once("sparse reward", partial(sparse_reward, task))
        self._form = FORMS[request["form"]](self._survey.quantities, self._survey.weight)
        self._proposals = Proposals(task, experiment, model, self._form, self._sparse, say)
        self._trials = Trials(task, experiment, runner, say)
        self._about_start = ""  # for the prompt
        self._on_second_seed: dict[str, str] = {}  # the arm that trained each candidate there
        self._ablations: list[str] = []  # of the best candidate so far

    def run(self) -> Design:
        """Every round, and the confirmation."""
        best: Candidate | None = None
        untuned = None  # the best before it was tuned, on the seed that new candidates get
        rounds, entered = [], self._from_start()
        for number in range(1, self._request["rounds"] + 1):
            prompt = self._experiment.once(f"prompt {number}", partial(self._prompt, best))
            entered += self._proposals.ask(number, prompt)
            if number == 1 and not self._trials.race({SPARSE: self._sparse}):
                raise InputError(f"with the sparse reward, {self._trials.failures[SPARSE]}")
            before, winner, entered = best, self._race(entered), []
            if winner and self._beats(winner, untuned):
                ablations, tuned = self._ablations, self._tuned(winner)
                if best is None or self._holds_after_tuning(tuned, best):
                    best, untuned = tuned, winner
                else:
                    self._ablations = ablations
            rounds.append(f"Round {number}: {self._in_words(best, before, winner)}")
            self._say(rounds[-1])
        self._rescore()
        result = Design(self._experiment.folder, self._trials.score(SPARSE), best)
        result.candidates, result.rounds = self._proposals.candidates, rounds
        result.sparse_spec = self._sparse or None
        if best:
            count = self._request.get("confirm", FRESH_SEEDS)
            result.confirmation = self._trials.confirm(best.name, best.spec, self._sparse, count)
            result.beats_sparse = result.confirmation.is_gain
        return result

    def _from_start(self) -> list[Candidate]:
        """The user's present reward and its repair compete too, unless they are to be changed."""
        start, is_wanted = self._request["start"], not self._request["feedback"]
        if start is None and not self._sparse:
            return []
        start = start or RewardSpec().to_dict()
        found = self._experiment.once("start", partial(present_reward, self._task, start))
        self._about_start = briefing.start_in_words(start, found, self._request["feedback"])
        entries = [(Candidate("start", "", spec=start), found["before"])]
        if "after" in found:
            repaired = Candidate("repaired", "", spec=found["spec"], change=found["changes"])
            entries.append((repaired, found["after"]))
        entered = [self._proposals.enter(*entry) for entry in entries if is_wanted]
        return [one for one in entered if one.status == "passed"]

    def _prompt(self, best: Candidate | None) -> Messages:
        messages = briefing.opening(self._request["goal"], self._form, self._task, self._survey)
        messages[-1]["content"] += self._about_start
        if best is None:
            return messages
        run = self._trials.run_of(best.name, best.spec)
        told = briefing.reflection(run, self._trials.score(SPARSE), self._ablations)
        reply = best.reply or RewardSpec.from_dict(best.spec).to_json()
        return [*messages, briefing.turn("assistant", reply), briefing.turn("user", told)]

    def _race(self, candidates: list[Candidate], seeds_on: int = 0) -> Candidate | None:
        winner = self._trials.race({one.name: one.spec or {} for one in candidates}, seeds_on)
        for one in candidates:
            if one.name in self._trials.failures:
                one.status, one.reason = "failed", self._trials.failures[one.name]
            elif self._trials.is_complete(one.name):
                one.status = "trained"
            else:
                one.status, one.reason = "dropped", "the budget went to others that scored higher"
        return next((one for one in candidates if one.name == winner), None)

    def _rescore(self) -> None:
        """On the scale that all the runs together have shown."""
        for one in self._proposals.candidates:
            if one.status in ("trained", "dropped"):
                one.score = self._trials.score(one.name)

    def _beats(self, one: Candidate, other: Candidate | None) -> bool:
        mean = self._trials.score(one.name).mean
        return other is None or mean > self._trials.score(other.name).mean + LEAST_GAIN

    def _holds_after_tuning(self, new: Candidate, best: Candidate) -> bool:
        """Whether it is ahead on the second seed too, where both were trained on that."""
        arms = [self._on_second_seed.get(one.name, "") for one in (new, best)]
        return not all(arms) or self._trials.lead(*arms) > 0

    def _tuned(self, parent: Candidate) -> Candidate:
        """It or its best variant. What was asked for in feedback is not varied."""
        if self._request["feedback"] or parent.spec is None:
            return parent
        inherited = {"verdict": parent.verdict, "reason": ""}
        finding = inherited if self._proposals.adds_only_potentials(parent.spec) else None
        changes = variants_of(parent.spec, self._sparse.get("terms", ()))
        variants = [
            self._proposals.enter(
                Candidate(f"{parent.name}-{letter}", parent.reply, spec=spec, change=change),
                finding,
            )
            for letter, (change, spec) in zip(ascii_lowercase, changes, strict=False)
        ]
        # On another seed, with the parent among them, since its win may have been that seed's luck.
        again = replace(parent, name=f"{parent.name}-again")
        passed, self._ablations = [one for one in variants if one.status == "passed"], []
        winner = self._race([again, *passed], seeds_on=1) if passed else None
        if winner is None or again.status == "failed":
            return parent
        self._on_second_seed |= {parent.name: again.name, winner.name: winner.name}
        for one in (one for one in passed if one.status != "failed"):
            self._ablations.append(f"{one.change}: {self._trials.lead(one.name, again.name):+.2f}")
        return winner if self._beats(winner, again) else parent

    def _in_words(
        self, best: Candidate | None, before: Candidate | None, winner: Candidate | None
    ) -> str:
        if not (best and winner):
            return "no gain, as no new candidate came through"
        score, sparse = self._trials.score(best.name), self._trials.score(SPARSE).mean
        if best is before:
            return f"no gain; {winner.name} has {self._trials.score(winner.name)}"
        if score.mean > sparse + LEAST_GAIN:
            return f"{best.name} is the best so far, with {score}"
        return f"no gain; {best.name} has {score}, against {sparse:.3g} for the sparse reward"
