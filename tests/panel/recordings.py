"""Small recordings whose dimensions are of every kind."""

import numpy as np

import workbench as wb

ARM = wb.load_sample("actions")[:5]


def turning(n_episodes=4):
    """A yaw that wraps, a quaternion and a gripper."""
    times = np.arange(n_episodes * 60).reshape(n_episodes, 60) / 9
    zero = np.zeros_like(times)
    axis = [0.6 * np.sin(times / 5), 0.8 * np.sin(times / 5), zero, np.cos(times / 5)]
    return np.stack([(times + np.pi) % (2 * np.pi) - np.pi, *axis, 10.0 + 30 * (np.sin(times) > 0)], axis=-1)
