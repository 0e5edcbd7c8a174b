"""Tasks for several agents, each with a joint, a row-an-agent and a PettingZoo form."""
