"""sb3-contrib's LSTM policy, without its loop over time steps."""

import torch
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy

States = tuple[torch.Tensor, torch.Tensor]


class LstmPolicy(RecurrentActorCriticPolicy):
    """The buffer cuts sequences where episodes start, so only a first step can clear the state.

    The whole sequence then takes one call of the LSTM.
    """

    @staticmethod
    def _process_sequence(
        features: torch.Tensor, lstm_states: States, episode_starts: torch.Tensor, lstm: torch.nn.LSTM
    ) -> tuple[torch.Tensor, torch.Tensor]:
        count = lstm_states[0].shape[1]
        goes_on = 1.0 - episode_starts.reshape(count, -1)[None, :, :1]
        steps = features.reshape(count, -1, lstm.input_size).swapaxes(0, 1)
        output, states = lstm(steps, (goes_on * lstm_states[0], goes_on * lstm_states[1]))
        return output.swapaxes(0, 1).flatten(0, 1), states
