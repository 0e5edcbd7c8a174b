"""A language model as a policy, for one episode or for several at once."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from shapegym.errors import InputError
from shapegym.replies import SampledReply, form_for
from shapegym.rollouts import Policy, TimeStep
from shapegym.trl.chat import ChatFormat, Conversation
from shapegym.trl.facts import OF_REFERENCE, evaluating, policy_facts
from shapegym.trl.sampling import Sampler, Sampling


def instruction_for(metadata: Mapping[str, Any]) -> str:
    """The system message."""
    if (form := form_for(metadata)) == "COMMAND":
        return "Do the task."
    return f"Do the task. End each reply with one command or answer, as {form}."


def text_of(obs: Any) -> str:
    """An observation, with whatever a spec's terms have added to it."""
    if isinstance(obs, Mapping) and isinstance(obs.get("observation"), str):
        added = [f"{name}: {value}" for name, value in obs.items() if name != "observation"]
        return "\n".join([obs["observation"], *added])
    if not isinstance(obs, str):
        raise InputError("a language model reads text; make a text task with view='text'")
    return obs


class ModelPlayer(Policy):
    """Keeps a conversation for each slot. Replies carry the policy ``facts`` that are asked for."""

    def __init__(
        self, model: Any, chat: ChatFormat, sampling: Sampling, facts: Collection[str] = ()
    ) -> None:
        self.model, self.chat, self._sampling, self._facts = model, chat, sampling, set(facts)
        config, own = model.config.get_text_config(), model.generation_config.eos_token_id
        stops = [chat.tokenizer.eos_token_id, *(own if isinstance(own, list) else [own])]
        self._stops = {token for token in stops if token is not None}
        self._window = getattr(config, "max_position_embeddings", None) or 2**20
        self.reference: Callable[[int], str] = lambda slot: ""  # the right answer in a slot now
        self.reset(0)

    def reset(self, seed: int) -> None:
        self.conversations: dict[int, Conversation] = {}
        self._sampler = Sampler(self.model, self._sampling, self._stops, seed)

    def has_room(self, slot: int, obs: Any) -> bool:
        """Whether the model's context holds this observation and one more reply."""
        tokens = self.conversations.get(slot, Conversation()).tokens
        length = len(tokens) + len(self.chat.shown(text_of(obs), tokens))
        return length + self._sampling.reply_tokens <= self._window

    def act(self, step: TimeStep) -> str | None:
        return (
            None if step.number and not self.has_room(0, step.obs) else self.act_all({0: step})[0]
        )

    def act_all(self, steps: Mapping[int, TimeStep]) -> dict[int, str]:
        """The reply in each slot."""
        contexts = {slot: self._shown(slot, step) for slot, step in steps.items()}
        with evaluating(self.model):
            replies = self._sampler.replies(contexts)
        return {k: self._said(k, contexts[k], v, steps[k].number) for k, v in replies.items()}

    def follow(self, slot: int, step: TimeStep, reply: str) -> str:
        """Record a reply that was written for it, as for supervised training."""
        context, tokenizer = self._shown(slot, step), self.chat.tokenizer
        tokens = [*self.chat.tokens(reply), tokenizer.eos_token_id]
        return self._said(slot, context, tokens, step.number)

    def _shown(self, slot: int, step: TimeStep) -> list[int]:
        if not step.number and not self.has_room(slot, step.obs):
            raise InputError(
                f"the first observation and a reply of {self._sampling.reply_tokens} tokens do not "
                f"fit the model's context of {self._window}"
            )
        conversation = self.conversations.setdefault(slot, Conversation())
        conversation.add(self.chat.shown(text_of(step.obs), conversation.tokens))
        return list(conversation.tokens)

    def _said(self, slot: int, context: list[int], tokens: list[int], turn: int) -> str:
        self.conversations[slot].add(tokens, turn)
        tokenizer = self.chat.tokenizer
        reference = self.reference(slot) if self._facts & OF_REFERENCE else ""
        facts = policy_facts(self.model, tokenizer, context, tokens, reference, self._facts)
        return SampledReply.of(tokenizer.decode(tokens, skip_special_tokens=True), facts)
