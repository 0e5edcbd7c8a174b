# %% [markdown]
# # 9. Learned rewards
#
# Sometimes nobody can write down progress, but somebody can show it, or say which of two attempts
# is better. We learn a reward in both ways. The demonstrations and the preferences here come from
# scripts, which stand in for a person.
#
# First, five demonstrations. A small network learns how far along a state is, from the number of
# steps that the demonstration had left.

# %%
import gymnasium as gym
import numpy as np
from classroom import Lesson, panels

import shapegym
from shapegym import learning
from shapegym.learning.episodes import play
from shapegym.reward_specs import EnvInterface

lesson = Lesson("09_learned")
ENV = "shapegym/DoorKey-6x6-v0"

# These stay in memory. `shapegym record` stores demonstrations, yours too, as a Minari dataset.
env = gym.make(ENV)
episodes = [play(env, lambda obs: env.unwrapped.solver_action(), seed) for seed in range(5)]
demonstrations = learning.Dataset(lesson.folder, EnvInterface.of(env), episodes, ENV, "solver")
progress = learning.learn_progress(demonstrations, out=lesson.empty_folder("progress"))
print(progress.summary())

# %% [markdown]
# Second, preferences (Christiano et al. 2017). A teacher sees pairs of short clips and picks the
# better, wrongly one time in ten. A network learns a reward for each step that explains the
# choices.

# %%
preferences = learning.learn_preferences(
    ENV,
    learning.SimulatedTeacher("dense", mistakes=0.1),
    out=lesson.empty_folder("preferences"),
    labels=lesson.amount(200, short=8),
    rounds=lesson.amount(2, short=1),
    steps=lesson.amount(20_000, short=1000),
    audits=False,
    settings={"eval_episodes": 2},
).spec
print(preferences.summary())

# %% [markdown]
# The summaries differ. The progress model is used as a potential, beside the task's reward. The
# preference model *is* the reward. Both are only fits, so both are wrong somewhere. Does it matter?

# %%
rewards = {"progress": progress, "preferences": preferences}
reports = {name: shapegym.audit(ENV, spec, repair=False) for name, spec in rewards.items()}
for name, report in reports.items():
    print(f"--- {name}\n{report}\n")

# %%
if (hacked := reports["preferences"]).exploitable:
    figure, row = panels(*(f"Discounted return so far: {name}" for name in rewards))
    for axes, spec in zip(row, rewards.values(), strict=True):
        shaped = gym.make(ENV, reward=spec)
        for label, episode in {"the exploit": hacked.witness, "the task": hacked.intended}.items():
            shaped.reset(seed=episode.seed)
            step_rewards = [shaped.step(action)[1] for action in episode.actions[:200]]
            total = np.cumsum([0, *(step_rewards * spec.gamma ** np.arange(len(step_rewards)))])
            axes.plot(total, marker="o", markevery=[-1], label=label)
        axes.set_xlabel("step")
    axes.legend()
    lesson.show(figure, "pay")

# %% [markdown]
# The preference model has to be right everywhere, and the audit finds a place where it is not: a
# small error, collected for ever, outweighs the reward for doing the task. Under the potential, the
# same behaviour earns about nothing. Its errors can slow learning, but not change which policy is
# optimal.

# %%
runs = lesson.train(ENV, rewards, steps=120_000, seeds=3)
lesson.show_curves(runs, "success_rate", "shaped_return")

# %% [markdown]
# On the preference model, the shaped return rises on every seed. Success does not follow it: it
# stays low, or rises at first and then falls.
#
# **A policy that is trained on a model seeks out the model's errors.** More labels, on clips of the
# policy as it trains, correct them one at a time. If you can detect success at all, keep that as
# the reward, and use what you learned as a potential.
#
# ## Exercise

# %%
lesson.exercise()
