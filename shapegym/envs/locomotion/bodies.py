"""Hopper, HalfCheetah and Ant on their way to a target."""

from functools import cache
from pathlib import Path
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from shapegym._util.archives import read_archive
from shapegym._util.masks import Mask
from shapegym._util.validation import number_between, positive_int
from shapegym.envs.core import Core, Outcome
from shapegym.envs.robot.camera import photograph
from shapegym.envs.robot.physics import Physics
from shapegym.signals import Signal

_ASSETS = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
# The target, and a camera that shows the whole way to it.
_SCENE = """<site name="goal" type="cylinder" size="{radius} .03" rgba=".1 .8 .3 1"/>
<camera pos="{middle} -{back} {up}" xyaxes="1 0 0 0 .45 1"/></worldbody>"""
CONTROLLERS = Path(__file__).with_name("controllers.npz")


class Body(Core):
    """A state is MuJoCo's positions and velocities, and then the target's x and y.

    The observation is Gymnasium's, less Ant's contact forces, and then the offset to the target.
    Coming within ``radius`` of the target gives 1 and ends the episode. So does a fall, with 0.
    """

    asset: ClassVar[str]
    substeps: ClassVar[int]
    axes: ClassVar[int] = 1  # of the ground, along which it can move
    noise: ClassVar[float] = 0.1  # of the first state
    radius: ClassVar[float] = 0.5
    widest_angle: ClassVar[float] = 0.0  # between the x axis and the way to the target
    presets: tuple[str, ...] = ("locomotion",)

    def __init__(self, rows: int, distance: float, max_steps: int, threads: int | None) -> None:
        self.rows, self.max_steps = rows, positive_int("max_steps", max_steps)
        self._distance = number_between("distance", distance, 1, 100)
        text = (_ASSETS / f"{self.asset}.xml").read_text(encoding="utf-8")
        back = 0.95 * self._distance + 2 * self.axes - 0.5
        camera = {"middle": self._distance / 2, "back": back, "up": 0.45 * back + 0.3}
        self._xml = text.replace("</worldbody>", _SCENE.format(radius=self.radius, **camera))
        self.physics = Physics(self._xml, self.substeps, threads, rows)
        model = self.physics.model
        self.render_fps = round(1 / (self.substeps * model.opt.timestep))
        self.action_space = spaces.Box(-1, 1, (model.nu,), np.float32)
        self.observation_space = spaces.Box(-np.inf, np.inf, (self.physics.size,), np.float32)
        self.level_key = (self.asset, self._distance)
        self.signals = (
            Signal("dist_to_goal", "Metres from the torso to the target.", low=0, scale=distance),
            Signal("progress", "1 less that distance, as a fraction of `distance`.", high=1),
            Signal("speed_to_goal", "The torso's speed towards the target, in m/s.", scale=2),
            Signal("height", "The torso's height in metres."),
            Signal("upright", "The cosine of the torso's tilt.", "float", -1, 1),
            Signal.flag("fallen", "The body has fallen, which ends the episode."),
        )
        self._states, self._steps = (
            np.zeros((rows, self.physics.size + 2)),
            np.zeros(rows, np.int64),
        )

    def posture(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The torso's height, and the cosine of its tilt."""
        return states[:, 1], np.cos(states[:, 2])

    def has_fallen(self, states: np.ndarray) -> Mask:
        """Gymnasium's rule for an unhealthy body."""
        return np.zeros(len(states), np.bool_)

    def first_speeds(self, rng: np.random.Generator) -> np.ndarray:
        """The velocities that an episode starts with."""
        return self.noise * rng.standard_normal(self.physics.model.nv)

    def generate(self, rng: np.random.Generator) -> np.ndarray:
        model = self.physics.model
        positions = model.qpos0 + rng.uniform(-self.noise, self.noise, model.nq)
        speeds, angle = self.first_speeds(rng), self.widest_angle * rng.uniform(-1, 1)
        target = self._distance * np.array([np.cos(angle), np.sin(angle)])
        return np.concatenate([positions, speeds, target])

    def load(self, rows: np.ndarray, states: np.ndarray) -> None:
        self._states[rows], self._steps[rows] = states, 0

    def snapshot(self) -> np.ndarray:
        return self._states.copy()

    def _offsets(self, states: np.ndarray) -> np.ndarray:
        return states[:, -2:][:, : self.axes] - states[:, : self.axes]

    def advance(self, actions: np.ndarray, active: Mask) -> Outcome:
        states, rows = self._states, active.nonzero()[0]
        if len(rows):
            states[rows, :-2] = self.physics.step(states[rows, :-2], actions[rows])
        self._steps += active
        fallen = active & self.has_fallen(states)
        arrived = active & ~fallen & (np.linalg.norm(self._offsets(states), axis=1) < self.radius)
        truncated = active & (self._steps >= self.max_steps)
        return arrived.astype(np.float64), arrived | fallen, truncated, arrived

    def _observations(self, states: np.ndarray) -> np.ndarray:
        return np.hstack([states[:, self.axes : -2], self._offsets(states)]).astype(np.float32)

    def observe(self) -> tuple[np.ndarray, np.ndarray]:
        states, offsets = self._states, self._offsets(self._states)
        apart, velocity = np.linalg.norm(offsets, axis=1), states[:, self.physics.model.nq :]
        speed = (velocity[:, : self.axes] * offsets).sum(1) / np.maximum(apart, 1e-9)
        values = (apart, 1 - apart / self._distance, speed, *self.posture(states))
        return self._observations(states), np.array([*values, self.has_fallen(states)], np.float64)

    def render(self, row: int) -> np.ndarray:
        state = self._states[row]
        return photograph(self._xml, state[: self.physics.model.nq], state[-2:])

    def solver_action(self, row: int) -> np.ndarray:
        """No rule walks these bodies, so the solver is a small network that PPO trained."""
        return self._controller_action(self._states[row])

    def _controller_action(self, state: np.ndarray) -> np.ndarray:
        # In single precision, processors round the sums differently, and their walks drift apart.
        values = self._observations(state[None])[0].astype(np.float64)
        layers = _controller(self.asset)
        offset = values[-self.axes :]  # it knows targets up to the default distance
        offset *= min(1, layers["reach"] / max(float(np.linalg.norm(offset)), 1e-9))
        values = ((values - layers["mean"]) / layers["spread"]).clip(-10, 10)
        for number in range(3):
            values = layers[f"weight{number}"] @ values + layers[f"bias{number}"]
            values = np.tanh(values) if number < 2 else values.clip(-1, 1)
        return values.astype(np.float32)


@cache
def _controller(asset: str) -> dict[str, np.ndarray]:
    arrays = read_archive(CONTROLLERS, "controller")
    return {key.split("/")[1]: value for key, value in arrays.items() if key.startswith(asset)}


class SparseHopper(Body):
    """An action is the torque at the thigh, the leg and the foot."""

    asset, substeps, noise = "hopper", 4, 0.005
    presets = ("locomotion/hopper", "locomotion")

    def __init__(
        self, rows: int, distance: float = 3.0, max_steps: int = 400, threads: int | None = None
    ) -> None:
        super().__init__(rows, distance, max_steps, threads)

    def first_speeds(self, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-self.noise, self.noise, self.physics.model.nv)

    def has_fallen(self, states: np.ndarray) -> Mask:
        is_wild = (abs(states[:, 2:-2]) >= 100).any(1)
        return (states[:, 1] <= 0.7) | (abs(states[:, 2]) >= 0.2) | is_wild

    def _observations(self, states: np.ndarray) -> np.ndarray:
        seen, speeds = super()._observations(states), slice(self.physics.model.nq - 1, -1)
        seen[:, speeds] = seen[:, speeds].clip(-10, 10)
        return seen


class SparseHalfCheetah(Body):
    """An action is the torque at each of six joints. It cannot fall."""

    asset, substeps = "half_cheetah", 5

    def __init__(
        self, rows: int, distance: float = 8.0, max_steps: int = 200, threads: int | None = None
    ) -> None:
        super().__init__(rows, distance, max_steps, threads)

    def posture(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        height, upright = super().posture(states)
        return height + self.physics.model.body("torso").pos[2], upright


class SparseAnt(Body):
    """An action is the torque at each hip and ankle. The target lies within 30 degrees of x."""

    asset, substeps, axes, radius, widest_angle = "ant", 5, 2, 1.0, np.pi / 6

    def __init__(
        self, rows: int, distance: float = 5.0, max_steps: int = 150, threads: int | None = None
    ) -> None:
        super().__init__(rows, distance, max_steps, threads)

    def posture(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        squares = states[:, 3:7] ** 2  # of the quaternion, which starts with noise on it
        return states[:, 2], 1 - 2 * squares[:, 1:3].sum(1) / squares.sum(1)

    def has_fallen(self, states: np.ndarray) -> Mask:
        return (states[:, 2] < 0.2) | (states[:, 2] > 1.0)

    def solver_action(self, row: int) -> np.ndarray:
        """The network steers badly, so it is shown the world turned until the target lies on x."""
        state, nq = self._states[row].copy(), self.physics.model.nq
        offset = state[-2:] - state[:2]
        turn = -np.arctan2(offset[1], offset[0])
        state[-2:] = state[:2] + _turned(offset, turn)
        state[nq : nq + 2] = _turned(state[nq : nq + 2], turn)
        for pair in ([3, 6], [4, 5]):  # the quaternion's w and z, then its x and y
            state[pair] = _turned(state[pair], turn / 2)
        return 0.75 * self._controller_action(state)  # at full torque it leaps, and may fall


def _turned(vector: np.ndarray, angle: float) -> np.ndarray:
    (x, y), cos, sin = vector, np.cos(angle), np.sin(angle)
    return np.array([cos * x - sin * y, sin * x + cos * y])
