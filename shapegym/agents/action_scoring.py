"""A policy for observations that describe each action, as the text games' numeric view does."""

from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableMultiInputActorCriticPolicy
from stable_baselines3.common.policies import BasePolicy, MultiInputActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import nn

_MASKED_OUT = -1e4


class _Scorer(BaseFeaturesExtractor):
    """Gives a logit for each action, and then a summary of the state for the critic."""

    def __init__(self, observation_space: Any, width: int) -> None:
        actions, features = observation_space["actions"].shape
        (context,) = observation_space["context"].shape
        super().__init__(observation_space, actions + width)
        self.own = nn.Linear(features, width)
        self.shared = nn.Linear(2 * features + context, width)
        self.score = nn.Linear(width, 1, bias=False)
        self.summary = nn.Linear(2 * features + context, width)

    def forward(self, obs: dict[str, torch.Tensor]) -> torch.Tensor:
        mask = obs["action_mask"]
        offered = obs["actions"] * mask[..., None]
        pooled = torch.cat([offered.amax(1), offered.mean(1), obs["context"]], dim=1)
        hidden = torch.relu_(self.own(obs["actions"]) + self.shared(pooled)[:, None])
        logits = self.score(hidden)[..., 0].masked_fill(mask == 0, _MASKED_OUT)
        return torch.cat([logits, torch.relu(self.summary(pooled))], dim=1)


def _scorer_options(width: int) -> dict[str, Any]:
    return {"features_extractor_class": _Scorer, "features_extractor_kwargs": {"width": width}}


class _Heads(nn.Module):
    def __init__(self, actions: int, width: int) -> None:
        super().__init__()
        self.latent_dim_pi, self.latent_dim_vf = actions, 2 * width
        self.critic = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU())

    def forward_actor(self, features: torch.Tensor) -> torch.Tensor:
        return features[:, : self.latent_dim_pi]

    def forward_critic(self, features: torch.Tensor) -> torch.Tensor:
        return self.critic(features[:, self.latent_dim_pi :])

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.forward_actor(features), self.forward_critic(features)


class _ScoringActorCritic(BasePolicy):
    """Scores every action with one small network, and never picks one that is masked out.

    Sharing the network lets what is learned about one item or variable hold for all the others.
    """

    features_dim: int
    mlp_extractor: Any
    action_net: Any

    def __init__(self, *args: Any, width: int = 32, **kwargs: Any) -> None:
        self._width = width
        kwargs |= _scorer_options(width) | {"ortho_init": False}
        super().__init__(*args, **kwargs)

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _Heads(self.features_dim - self._width, self._width)

    def _build(self, lr_schedule: Any) -> None:
        super()._build(lr_schedule)  # type: ignore[misc]
        self.action_net = nn.Identity()  # the scorer's outputs are the logits already
        self.optimizer = self.optimizer_class(
            self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs
        )  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {**super()._get_constructor_parameters(), "width": self._width}


class ActionScoringPolicy(_ScoringActorCritic, MultiInputActorCriticPolicy):
    """That of PPO and A2C."""


class MaskableScoringPolicy(_ScoringActorCritic, MaskableMultiInputActorCriticPolicy):
    """That of maskable PPO."""


class _Duelling(nn.Module):
    """An action's value is the state's value plus the action's score."""

    def __init__(self, actions: int, width: int) -> None:
        super().__init__()
        self.heads, self.value = _Heads(actions, width), nn.Linear(2 * width, 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        scores, summary = self.heads(features)
        return scores + self.value(summary)


class ScoringQPolicy(DQNPolicy):
    """That of DQN."""

    def __init__(self, *args: Any, width: int = 32, **kwargs: Any) -> None:
        self._width = width
        super().__init__(*args, **kwargs | _scorer_options(width))

    def make_q_net(self) -> QNetwork:
        network = super().make_q_net()
        network.q_net = nn.Sequential(_Duelling(network.features_dim - self._width, self._width))
        return network.to(self.device)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {**super()._get_constructor_parameters(), "width": self._width}


SCORING_POLICIES = {
    "ppo": ActionScoringPolicy,
    "a2c": ActionScoringPolicy,
    "maskable_ppo": MaskableScoringPolicy,
    "dqn": ScoringQPolicy,
}
