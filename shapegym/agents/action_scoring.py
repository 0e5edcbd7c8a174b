"""A policy for observations that describe each action, as the text games' numeric view does."""

from typing import Any

import torch
from stable_baselines3.common.policies import MultiInputActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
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


class ActionScoringPolicy(MultiInputActorCriticPolicy):
    """Scores every action with one small network, and never picks one that is masked out.

    Sharing the network lets what is learned about one item or variable hold for all the others.
    """

    def __init__(self, *args: Any, width: int = 32, **kwargs: Any) -> None:
        self._width = width
        kwargs |= {
            "features_extractor_class": _Scorer,
            "features_extractor_kwargs": {"width": width},
        }
        kwargs["ortho_init"] = False
        super().__init__(*args, **kwargs)

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _Heads(self.features_dim - self._width, self._width)  # type: ignore[assignment]

    def _build(self, lr_schedule: Any) -> None:
        super()._build(lr_schedule)
        self.action_net = nn.Identity()  # the scorer's outputs are the logits already
        self.optimizer = self.optimizer_class(
            self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs
        )  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {**super()._get_constructor_parameters(), "width": self._width}
