"""sb3-contrib's LSTM policy, without its loop over time steps."""

from typing import Any

import torch
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy

States = tuple[torch.Tensor, torch.Tensor]
_FORGET_BIAS = 2.0


class LstmPolicy(RecurrentActorCriticPolicy):
    """The buffer cuts sequences where episodes start, so only a first step can clear the state.

    The whole sequence then takes one call of the LSTM.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Forget gates start open, so that gradients reach early steps (Jozefowicz et al. 2015).
        for lstm in filter(None, (self.lstm_actor, self.lstm_critic)):
            for name, bias in lstm.named_parameters():
                if name.startswith("bias_hh"):
                    bias.data[lstm.hidden_size : 2 * lstm.hidden_size] += _FORGET_BIAS

    @staticmethod
    def _process_sequence(
        features: torch.Tensor,
        lstm_states: States,
        episode_starts: torch.Tensor,
        lstm: torch.nn.LSTM,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        count = lstm_states[0].shape[1]
        goes_on = 1.0 - episode_starts.reshape(count, -1)[None, :, :1]
        steps = features.reshape(count, -1, lstm.input_size).swapaxes(0, 1)
        output, states = lstm(steps, (goes_on * lstm_states[0], goes_on * lstm_states[1]))
        return output.swapaxes(0, 1).flatten(0, 1), states
