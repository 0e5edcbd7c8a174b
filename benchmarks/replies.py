"""How the time of one step grows with the reply's length, for replies made to be slow.

python benchmarks/replies.py
"""

import time

import gymnasium as gym

import shapegym  # noqa: F401

PIECES = [
    "a",
    " ",
    "\n",
    "<think>",
    "</think>",
    "<answer>",
    "</answer>",
    "Action:",
    "\\boxed{",
    "{",
]
PIECES += ['{"name":', '{"command": "', "'command': '", "<function=a>", "<answer>a</answer>", "a "]
VALUES = ["len(reply.split())", "'aab' in reply", "count(reply, 'aa')", "matches(reply, '(a+)+b')"]
TERMS = {f"t{n}": {"kind": "dense", "value": value} for n, value in enumerate(VALUES)}
SIZES = (10**4, 10**5, 10**6, 10**7)


def seconds(env: gym.Env, reply: str) -> float:
    """The least of three steps."""
    times = []
    for _ in range(3):
        env.reset(seed=0)
        start = time.process_time()
        env.step(reply)
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    env = gym.make(
        "shapegym/Quest-v0", view="text", reward={"terms": TERMS | {"f": {"kind": "format"}}}
    )
    for size in SIZES:
        times = {piece: seconds(env, piece * (size // len(piece))) for piece in PIECES}
        slowest = max(times, key=times.__getitem__)
        print(f"{size:>10,} characters: at most {1000 * times[slowest]:.1f} ms, for {slowest!r}")
