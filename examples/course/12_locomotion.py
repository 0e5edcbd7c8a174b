# %% [markdown]
# # 12. A locomotion reward, term by term
#
# A legged robot's reward often has a dozen terms. Nobody designs those at once. Start with one,
# train, look at what goes wrong, and add one term against that. Here a hopper must reach a target
# three metres away. Falling ends the episode, and so does arriving.
#
# The first term rewards progress. It adds up to 1 over the whole way, however fast that goes.

# %%
from classroom import Lesson, panels

lesson = Lesson("12_locomotion")
ENV = "shapegym/SparseHopper-v0"
more = {"steps": 200_000, "seeds": 1, "settings": {"eval_episodes": 10}}

terms = {"forward": {"kind": "dense", "value": "progress - prev(progress)"}}
runs = lesson.train(ENV, {"forward": {"terms": terms}}, **more)

# %% [markdown]
# A quick way to make some progress is to dive, and a policy that has found it seldom finds more.
# Nothing says that falling is bad. The usual answer is a bonus for each step alive, and the other
# is a penalty for the fall. They sound alike. Let us try both.

# %%
alive = {"alive": {"kind": "dense", "value": "not fallen", "weight": 0.05}}
fall = {"fall": {"kind": "dense", "value": "fallen", "weight": -0.7}}
rewards = {"+ alive": {"terms": terms | alive}, "+ fall": {"terms": terms | fall}}
runs |= lesson.train(ENV, rewards, **more)
lesson.show_curves(runs, "success_rate", "episode_length")

# %% [markdown]
# They are not alike. Arriving ends the bonus just as falling does, so the bonus rewards standing
# about. It suits a task that only a fall can end, as Gymnasium's Hopper is. The penalty is given
# once, and only for the fall. Its weight matters: at -0.5 some seeds still dive, and at -1 some
# stand still. To save time we train one seed, so try others before you trust a weight.
#
# A real robot also needs smooth actions. `action_rate` is the squared change of the action, a cost
# on every step. To choose its weight, **compare sums over an episode, and not weights**. An
# untrained policy's actions are noisy, so its cost is about 1 on each of some 200 steps. The weight
# must keep that sum well below the 1 that progress earns.

# %%
jitter = {"jitter": {"kind": "action_rate", "weight": -0.0005}}
runs |= lesson.train(ENV, {"+ fall + jitter": {"terms": terms | fall | jitter}}, **more)

figure, row = panels(*runs, height=2.8)
figure.set_figwidth(12)
for axes, (run,) in zip(row, runs.values(), strict=True):
    bars = axes.bar(list(run.final.terms), list(run.final.terms.values()))
    axes.bar_label(bars, fmt="%.2f")
    axes.axhline(0, color="black", linewidth=0.8)
    axes.margins(y=0.15)
row[0].set_ylabel("sum over an episode")
lesson.show(figure, "terms")

# %% [markdown]
# The tallest bar is what the agent is really trained for. With the bonus for staying alive, that is
# not the task. Check these sums after each term that you add: a run's `terms` has them, and
# `shapegym explain` draws them. Once the reward works, `shapegym ablate` leaves out each term in
# turn, over several seeds, to show which ones you need.
#
# ## Exercise

# %%
lesson.exercise()
