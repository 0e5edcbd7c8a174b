"""Where the arm's hand is, and the joint angles that put it somewhere, pointing down."""

import numpy as np

_SHOULDER_HEIGHT, _LINK, _WRIST_TO_GRIP = 0.18, 0.32, 0.12


def hand_position(joints: np.ndarray) -> np.ndarray:
    """The point between the fingertips, for rows of (yaw, shoulder, elbow, wrist, ...) angles."""
    upper, fore, hand = np.cumsum(joints[:, 1:4], axis=1).T
    reach = _LINK * (np.cos(upper) + np.cos(fore)) - _WRIST_TO_GRIP * np.sin(hand)
    drop = _LINK * (np.sin(upper) + np.sin(fore)) + _WRIST_TO_GRIP * np.cos(hand)
    yaw = joints[:, 0]
    return np.array([reach * np.cos(yaw), reach * np.sin(yaw), _SHOULDER_HEIGHT - drop]).T


def joint_angles(hand: np.ndarray) -> np.ndarray:
    """Rows of (yaw, shoulder, elbow, wrist, roll), with the elbow up and the fingers along y."""
    x, y, z = hand.T
    reach, rise = np.hypot(x, y), z + _WRIST_TO_GRIP - _SHOULDER_HEIGHT
    bend = np.arccos(np.minimum(np.hypot(reach, rise) / (2 * _LINK), 1))
    yaw, slope = np.arctan2(y, x), np.arctan2(rise, reach)
    return np.array([yaw, -slope - bend, 2 * bend, slope - bend, -yaw]).T
