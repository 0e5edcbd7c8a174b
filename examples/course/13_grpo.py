# %% [markdown]
# # 13. Rewards under GRPO
#
# Language models are often trained with GRPO (Shao et al. 2024), which has no critic. It plays a
# group of episodes on one problem, adds up each episode's rewards, and moves towards the episodes
# whose sums are above the group's mean. The *advantage* is `(sum - mean) / std`.
#
# That changes the advice of the earlier lessons. Take a group in which every episode fails, and a
# tiny cost for each turn.

# %%
import numpy as np
from classroom import Lesson

import shapegym

lesson = Lesson("13_grpo")
ENV = "shapegym/Repair-v0"

turns = np.array([1, 12, 20, 30])
for cost in (1e-3, 1e-1):
    sums = -cost * turns
    print(f"cost {cost:<6} advantages {((sums - sums.mean()) / sums.std(ddof=1)).round(2)}")

# %% [markdown]
# Dividing by the deviation erases the weight. The episode that gave up at once gets as large an
# advantage as a success would, however small the cost is.
#
# A potential fares no better. In a sum, all that is left of it is the first and the last state. So
# it gives no guidance on the way, and an episode that runs out of time keeps its last potential.
#
# What works is a reward whose *sum* says how far the episode got: the net fall in the work that
# remains. In Repair, the agent inspects and edits a program, and then submits it. The audit can
# judge each reward by the advantages that GRPO would compute.

# %%
rewards = {
    "cost": {"terms": {"time": {"kind": "dense", "value": -0.001}}},
    "potential": "potential",
    "net progress": "episodic",
}
for name, reward in rewards.items():
    report = shapegym.audit(
        ENV, reward, learner="grpo", levels=lesson.amount(3, short=1), repair=False
    )
    print(f"{name:<13} {report.verdict}, and the prediction is {report.prediction}")
    for fault in report.faults[:1]:
        print(f"{'':<13} {fault.explanation}")

# %% [markdown]
# Let us test those predictions. With no language model, `grpo` trains a small network, so that this
# takes seconds. PPO with the potential is there for comparison.

# %%
more = {"steps": 50_000, "seeds": 2}
runs = lesson.train(ENV, rewards, algo="grpo", **more)
runs |= lesson.train(ENV, {"potential, PPO": "potential"}, **more)
lesson.show_curves(runs, "success_rate", "episode_length")

# %% [markdown]
# With the cost, the agent submits on its first turn. With the potential it stalls until the time
# limit, though the same potential helps PPO, whose critic credits single steps.
#
# **Design a reward for the learner that you will use.** Under GRPO, ask how a group of failures
# would be ranked, since most early groups are just that. Apply costs only to successes, as the kind
# `length_on_success` does.
#
# ## Exercise

# %%
lesson.exercise()
