"""A spec as TRL's ``reward_funcs``, for a dataset of prompts that each get one reply."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from shapegym.envs.text.spaces import AnyText
from shapegym.errors import InputError, suggest
from shapegym.replies import POLICY_FACTS, SampledReply, read_reply
from shapegym.reward_specs import EnvInterface, RewardEngine, SpecLike, resolve_spec
from shapegym.reward_specs.batch import SingleBatch
from shapegym.trl.facts import OF_REFERENCE, policy_facts

TaskReward = str | Callable[..., Sequence[float | None]] | None


class TermReward:
    """The reward function of one term. TRL logs it as ``rewards/<name>``."""

    def __init__(self, name: str, compute: Callable[..., Any], engine: RewardEngine) -> None:
        self.__name__, self._compute, self.engine = name, compute, engine

    def __call__(self, prompts: Any = None, completions: Any = None, **columns: Any) -> list[Any]:
        return self._compute(prompts=prompts, completions=completions, **columns)


def reply_text(completion: Any) -> str:
    """The text of a completion, or of the assistant's messages in one, tool calls included."""
    if isinstance(completion, str):
        return completion
    parts = []
    for message in (one for one in completion if one.get("role", "assistant") == "assistant"):
        thinking = message.get("reasoning_content")
        parts += [f"<think>{thinking}</think>"] * bool(thinking) + [_content(message)]
        calls = (json.dumps(one.get("function", one)) for one in message.get("tool_calls") or ())
        parts += [f"<tool_call>{call}</tool_call>" for call in calls]
    return "".join(parts)


def _content(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text") or "" for p in content)


class _Scorer:
    """Evaluates the spec once for a batch, whichever term's function is called first."""

    def __init__(
        self, engine: RewardEngine, task: TaskReward, reference: str, model: Any, tokenizer: Any
    ) -> None:
        self._engine, self._task, self._reference = engine, task, reference
        self._model, self._tokenizer = model, tokenizer
        self._unread: dict[str, list[float | None]] = {}
        self._scored: Any = None

    def term(self, name: str, **batch: Any) -> list[float | None]:
        given = {name: list(value) for name, value in batch.items() if isinstance(value, list)}
        if name not in self._unread or given != self._scored:
            self._unread, self._scored = self._score(**batch), given
        return self._unread.pop(name)

    def _score(self, prompts: Any, completions: Any, **more: Any) -> dict[str, list[float | None]]:
        size = len(completions)
        prompts = [""] * size if prompts is None else prompts
        columns = {k: v for k, v in more.items() if isinstance(v, list) and len(v) == size}
        replies = list(map(reply_text, completions))
        if callable(self._task):
            earned = list(self._task(prompts=prompts, completions=completions, **more))
        elif self._task is None:
            earned = [0.0] * size
        else:
            earned = list(map(_is_right, replies, _column(columns, self._task)))
        found: dict[str, list[Any]] = {name: [] for name in ("task", *self._engine.spec.terms)}
        for row, (prompt, reply, reward) in enumerate(zip(prompts, replies, earned, strict=True)):
            info = {name: values[row] for name, values in columns.items()}
            obs = prompt if isinstance(prompt, str) else "\n".join(map(_content, prompt))
            parts: Mapping[str, Any] = {}
            if reward is not None:  # TRL leaves a sample out of its group if no function scores it
                memory = self._engine.start(SingleBatch(obs, info))
                action = self._with_facts(reply, prompt, info)
                step = SingleBatch(obs, info).after(action, reward, True, False)
                parts = self._engine.evaluate(step, memory)[1]
            for name, values in found.items():
                values.append(parts[name].item() if parts else None)
        return found

    def _with_facts(self, reply: str, prompt: Any, info: Mapping[str, Any]) -> str:
        if not (wanted := self._engine.uses & {*POLICY_FACTS}):
            return reply
        if wanted == {"tokens"}:
            return SampledReply.of(reply, {"tokens": len(_column(info, "completion_ids"))})
        tokenizer, options = self._tokenizer, {"tokenize": False, "add_generation_prompt": True}
        is_plain = isinstance(prompt, str)
        shown = prompt if is_plain else tokenizer.apply_chat_template(prompt, **options)
        context = tokenizer.encode(shown, add_special_tokens=is_plain)
        reference = str(_column(info, self._reference)) if wanted & OF_REFERENCE else ""
        given = (context, list(_column(info, "completion_ids")), reference, wanted)
        return SampledReply.of(reply, policy_facts(self._model, tokenizer, *given))


def _column(columns: Mapping[str, Any], name: str) -> Any:
    if name not in columns:
        raise InputError(
            f"the dataset has no column {name!r}. {suggest(name, columns)} Name the column of "
            "right answers as task=, or give task=None for no task reward"
        )
    return columns[name]


def _is_right(reply: str, answer: Any) -> float | None:
    if answer is None:
        return None
    said, wanted = (read_reply(text).command or "" for text in (reply, str(answer)))
    if isinstance(answer, int | float | np.number) and not isinstance(answer, bool):
        try:
            return float(float(said) == answer)
        except ValueError:
            return 0.0
    return float(bool(said) and said.split() == wanted.split())


def reward_funcs(
    reward: SpecLike,
    task: TaskReward = "answer",
    *,
    reference: str | None = None,
    model: Any = None,
    tokenizer: Any = None,
) -> list[TermReward]:
    """One function for the task reward and one for each term, for GRPO or RLOO.

    In the spec, ``reply`` is the completion, ``obs`` the prompt and ``info['name']`` a column.
    ``task`` is the column that the reply's answer must equal, a reward function of your own, or
    None. Terms that read the policy need the ``model`` in training and its ``tokenizer``, and
    ``rlpr`` reads the column ``reference``, which by default is that of ``task``.

    >>> spec = {"terms": {"tags": {"kind": "format", "weight": 0.1}}}
    >>> batch = {"completions": ["<answer>4</answer>", "4", "5"], "answer": ["4"] * 3}
    >>> {func.__name__: func(**batch) for func in reward_funcs(spec)}
    {'task': [1.0, 1.0, 0.0], 'tags': [0.1, 0.0, 0.0]}
    """
    engine = RewardEngine(resolve_spec(reward), EnvInterface(AnyText(), AnyText()))
    if engine.uses & {*POLICY_FACTS} - {"tokens"} and (model is None or tokenizer is None):
        raise InputError("the spec reads the policy, so give reward_funcs its model and tokenizer")
    reference = reference or (task if isinstance(task, str) else "answer")
    scorer = _Scorer(engine, task, reference, model, tokenizer)
    names = ["task"] * (task is not None) + list(engine.spec.terms)
    return [TermReward(name, partial(scorer.term, name), engine) for name in names]
