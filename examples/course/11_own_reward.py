# %% [markdown]
# # 11. Debugging your own reward
#
# So far the task gave a sparse reward, and the shaping was ours. More often you arrive with an
# environment whose `step` already computes a reward, and an agent that does something odd.
#
# `examples/drone.py` is such an environment: a plain Gymnasium class, with no signals. The drone
# must fly to its dock and arrive slowly. Its reward has four parts, which it also puts in its info.
# The name `task` stands for that reward.

# %%
from classroom import COURSE, Lesson

import shapegym
from shapegym.audit import diff, fix

lesson = Lesson("11_own_reward")
ENV, SECONDS = f"{COURSE.parent / 'drone.py'}:Drone", lesson.amount(15, short=1)

more = {"steps": 40_000, "seeds": 2, "settings": {"eval_points": 10, "eval_episodes": 20}}
runs = lesson.train(ENV, {"its own reward": "task"}, **more)
lesson.show_curves(runs, "task_return", "success_rate", name="symptom")

# %% [markdown]
# The return rises while success falls. **Before you tune the learner, ask whether the reward
# prefers what the agent does.** The audit compares the last policy with the best behaviour that it
# knows, under the environment's own reward, and names the part that makes the difference.

# %%
trained = runs["its own reward"][0]
print(shapegym.audit(ENV, candidates=[trained], seconds=SECONDS))

# %% [markdown]
# Being near the dock earns 0.1 on each step. At a discount of 0.99 that is worth 10, and docking
# gives it up for 3. The learner has done its job.
#
# To try repairs without editing the class, *port* the reward to a spec, with `task_weight: 0` to
# turn the original off. A port can have bugs of its own, so compare it with the original, step by
# step. This one has a mistake.

# %%
terms = {
    "approach": {"kind": "dense", "value": "prev(distance) - distance", "weight": 2},
    "near": {"kind": "dense", "value": "distance < 0.6", "weight": 0.1},
    "thrust": {"kind": "dense", "value": "sum(abs(action))", "weight": -0.005},
    "end": {"kind": "dense", "value": "info['is_success'] - info['lost']", "weight": 3},
}
port = {"task_weight": 0, "signals": {"distance": "norm(obs[:2])"}, "terms": terms}
for name, rewards in zip(
    ("original", "port"), diff(ENV, "task", port).largest_step.terms, strict=True
):
    print(f"{name:<9}", {term: round(value, 4) for term, value in rewards.items()})

terms["thrust"]["value"] = "sum(action ** 2)"
print("With thrust squared, the steps that differ:", diff(ENV, "task", port).largest_step)

# %% [markdown]
# Now repair the port. `fix` changes the term that is to blame, and audits the result again.

# %%
repair = fix(ENV, port, candidates=[trained], seconds=SECONDS)
print(*repair.changes, sep="\n")
runs |= lesson.train(ENV, {"repaired": repair.after.spec}, **more)
lesson.show_curves(runs, "task_return", "success_rate")

# %% [markdown]
# The repaired agent earns *less* of the original reward, and keeps docking. The steps are the same
# for any environment: see the symptom, audit, port, check the port, repair, and compare on success.
#
# ## Exercise

# %%
lesson.exercise()
