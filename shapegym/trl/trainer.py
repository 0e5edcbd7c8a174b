"""``GRPOTrainer`` with any of our advantage estimators. TRL still computes the loss and updates."""

from typing import Any

import numpy as np
import torch

from shapegym._util.validation import one_of
from shapegym.credit import ESTIMATORS, Groups, advantages
from shapegym.errors import require_extra
from shapegym.trl.chat import ENVIRONMENT
from shapegym.trl.multi_turn import PLAYED
from shapegym.trl.one_turn import TermReward
from shapegym.trl.sampling import keeps_logits

require_extra("trl", "trl")
from trl import GRPOTrainer  # noqa: E402


class EstimatorTrainer(GRPOTrainer):
    """Takes ``GRPOTrainer``'s arguments, and an ``estimator`` in place of its ``scale_rewards``.

    Where the loss is linear in the advantages, it skips episodes whose advantage is 0, and trains
    once on identical ones. The gradient is the same.
    """

    def __init__(self, *args: Any, estimator: str = "grpo", **kwargs: Any) -> None:
        self.estimator = one_of("estimator", estimator, ESTIMATORS)
        self._written: Any = None  # while a loss is computed: the tokens that the model wrote
        super().__init__(*args, **kwargs)

    def _calculate_rewards(self, inputs: list[dict[str, Any]], *args: Any) -> torch.Tensor:
        from accelerate.utils import gather_object

        self._played = gather_object([row.get(PLAYED) for row in inputs])
        self._by_func = super()._calculate_rewards(inputs, *args)
        return self._by_func

    def _generate_and_score_completions(self, inputs: Any) -> dict[str, Any]:
        batch = super()._generate_and_score_completions(inputs)
        first, tokens = self.accelerator.process_index * len(inputs), batch["completion_ids"]
        by_turn, by_token = self._advantages()[first:], np.zeros(tokens.shape, np.float32)
        for row, played in enumerate(self._played[first : first + len(inputs)]):
            turns = np.array(played["turns"] if played else [0] * tokens.shape[1])
            by_token[row, : len(turns)] = np.where(turns == ENVIRONMENT, 0, by_turn[row, turns])
        if self._is_linear(batch):
            _merge_duplicates(batch, by_token)
        is_per_turn = ESTIMATORS[self.estimator].is_per_turn
        batch["advantages"] = torch.tensor(by_token if is_per_turn else by_token[:, 0]).to(
            tokens.device
        )
        return batch

    def _advantages(self) -> np.ndarray:
        """As (episodes, turns). Any other reward function counts as a term of the last turn."""
        totals = self._by_func.double().cpu().numpy()
        factors = self.reward_weights.tolist()
        seen = [played["observations"] if played else [0] for played in self._played]
        episodes: list[dict[str, Any]] = [{} for _ in seen]
        weights, gamma = {}, 1.0
        for column, func in enumerate(self.reward_funcs):
            name, is_ours = str(column), isinstance(func, TermReward)
            weights[name] = factors[column] * (
                func.engine.weights_now[func.__name__] if is_ours else 1
            )
            gamma = func.engine.spec.gamma if is_ours else gamma
            for row, played in enumerate(self._played):
                own = np.zeros(len(seen[row]))
                own[-1] = np.nan_to_num(totals[row, column])
                own = np.array(played["terms"][func.__name__]) if played and is_ours else own
                episodes[row][name] = factors[column] * own
        size = self.num_generations if self.model.training else self.num_generations_eval
        if size < 2:  # an evaluation may have no groups
            return np.zeros((len(seen), max(map(len, seen))))
        groups = Groups.of(episodes, seen, size, gamma, weights)
        is_scored = ~np.isnan(totals).all(1).reshape(-1, size, 1)
        for rewards in groups.terms.values():  # at the others' mean, a sample moves no baseline
            count = np.maximum(is_scored.sum(1, keepdims=True), 1)
            rewards += ~is_scored * rewards.sum(1, keepdims=True) / count
        return (advantages(self.estimator, groups) * is_scored).reshape(len(seen), -1)

    def _is_linear(self, batch: dict[str, Any]) -> bool:
        """Whether each sample is used once, by the policy that made it, with no other loss."""
        args = self.args
        has_more = (
            args.beta or args.entropy_coef or args.use_adaptive_entropy or self.aux_loss_enabled
        )
        is_plain = args.loss_type in ("dapo", "grpo", "dr_grpo") and args.top_entropy_quantile == 1
        is_alone = self.accelerator.num_processes == 1 and self.model.training
        is_on_policy = "old_per_token_logps" not in batch and "images" not in batch
        return is_plain and is_alone and is_on_policy and not has_more

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> torch.Tensor:
        found = inputs["advantages"]
        if self._is_linear(inputs) and not found.any():
            return torch.zeros((), device=found.device, requires_grad=True)
        if found.ndim > 1:  # TRL trims each small batch's padding, but not from these
            inputs = inputs | {"advantages": found[:, : inputs["completion_ids"].shape[1]]}
        is_sparse = (
            found.device.type == "cpu" and self._is_linear(inputs) and keeps_logits(self.model)
        )
        self._written = inputs.get("tool_mask") if is_sparse else None
        try:
            return super()._compute_loss(model, inputs)
        finally:
            self._written = None

    def _get_per_token_logps_and_entropies(
        self,
        model: Any,
        input_ids: Any,
        attention_mask: Any,
        length: int,
        *args: Any,
        **kwargs: Any,
    ) -> tuple[Any, Any, Any]:
        """On a CPU, TRL scores the environment's tokens too: a third of a small model's time."""
        if self._written is None:
            given = (model, input_ids, attention_mask, length, *args)
            return super()._get_per_token_logps_and_entropies(*given, **kwargs)
        places = (self._written * attention_mask[:, -length:]).any(0).nonzero()[:, 0]
        at = places + input_ids.shape[1] - length
        output = model(
            input_ids, attention_mask=attention_mask, logits_to_keep=at - 1, use_cache=False
        )
        logs = (output.logits.float() / self.temperature).log_softmax(-1)
        chosen, entropies = torch.zeros((2, *self._written.shape))
        chosen = chosen.index_copy(1, places, logs.gather(2, input_ids[:, at, None])[..., 0])
        return (
            chosen,
            entropies.index_copy(1, places, torch.special.entr(logs.detach().exp()).sum(-1)),
            None,
        )


def _merge_duplicates(batch: dict[str, Any], by_token: np.ndarray) -> None:
    """Move the advantages of identical episodes onto the first of them."""
    names = ("prompt_ids", "prompt_mask", "completion_ids", "completion_mask")
    firsts: dict[bytes, int] = {}
    for row, tokens in enumerate(torch.cat([batch[name] for name in names], 1).cpu().numpy()):
        if (first := firsts.setdefault(tokens.tobytes(), row)) != row:
            by_token[first] += by_token[row]
            by_token[row] = 0
