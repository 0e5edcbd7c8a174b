# %% [markdown]
# # 8. Rewards from a language model
#
# A language model can read what the signals mean and write a reward. Eureka (Ma et al. 2023) made
# that a loop: sample many rewards, train on each, and show the model how the best one did.
# `shapegym design` runs such a loop. The model's reply is a spec, so it is checked and never run.
#
# This lesson needs no model. It replays the record of a real design by SmolLM2-1.7B, which is how
# the `llm` preset of DoorKey-8x8 was made.

# %%
import json
from importlib.resources import files

from classroom import Lesson, panels

from shapegym.llm import replay

lesson = Lesson("08_llm")
ENV = "shapegym/DoorKey-8x8-v0"

path = files("shapegym.reward_specs.presets") / "grid/door_key/8x8/llm.json"
record = json.loads(path.read_text(encoding="utf-8"))
print("After two worked examples, the model was asked:\n")
print(record["steps"]["prompt 1"][-1]["content"])

design = replay(path, out=lesson.empty_folder("design"))
print(f"\nThe best of its {len(design.candidates)} replies was {design.best.name}:")
for stage in json.loads(design.best.reply)["stages"]:
    print(" ", stage)

# %% [markdown]
# Read it critically. The first stage is right. The second lasts until the door is locked, which it
# is from the start, so that stage is skipped. The last steers to the door, and not to the goal. The
# model only picks stages, which always make a potential, so such mistakes cannot be exploited. But
# are the replies any use?

# %%
scored = [candidate for candidate in design.candidates if candidate.score]
print(f"{sum(c.verdict == 'safe' for c in scored)} of {len(scored)} distinct replies are safe")
print(f"{sum(c.score.final >= 0.9 for c in scored)} of them reached 90% success")

figure, (axes,) = panels("Mean held-out success over training, on one seed")
for status, label in {"trained": "trained in full", "dropped": "stopped early"}.items():
    places = [place for place, candidate in enumerate(scored) if candidate.status == status]
    axes.bar(places, [scored[place].score.mean for place in places], label=label)
axes.axhline(design.sparse.mean, color="black", linestyle="--", label="sparse")
axes.set_xticks(range(len(scored)), [candidate.name for candidate in scored])
axes.set_xlabel("round.reply")
axes.legend(loc="upper left")
lesson.show(figure, "candidates")

# %% [markdown]
# All are safe, and most are useless. **The model proposes, and the audit and training decide.**
#
# The winner was picked on one seed, as the best of many, so its score is biased upwards. We train
# it again on seeds that the loop never saw.

# %%
rewards = {"sparse": "sparse", "the model's best": design.spec}
runs = lesson.train(ENV, rewards, steps=150_000, seeds=3)
lesson.show_curves(runs, "success_rate")

# %% [markdown]
# It does beat the sparse reward. That need not be the model's doing: in `docs/results.md`, the same
# loop does as well on several tasks with random stages. Always run that baseline, `--model random`.
#
# ## With a live model
#
# Set `LIVE` to try it. It needs `pip install ".[llm]"`, downloads 3.4 GB, holds under 5 GB in
# memory, and takes a few minutes. For an OpenAI-compatible server, see `docs/llm.md`.

# %%
LIVE = False
if LIVE:
    from shapegym.llm import design as design_reward

    goal = "Fetch the key, unlock the door, reach the green square."
    budget = {"rounds": 1, "samples": 3, "confirm": 3, "steps": 100_000, "workers": 1}
    mine = design_reward(ENV, goal, out=lesson.folder / "live", say=print, **budget)
    print(mine.spec.to_yaml() if mine.beats_sparse else "No candidate beat the sparse reward.")

# %% [markdown]
# ## Exercise

# %%
lesson.exercise()
