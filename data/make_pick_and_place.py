"""Simulate an arm that picks something up and puts it down, and write `pick_and_place.csv` beside this file."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SEED = 7
N_EPISODES = 42
FPS = 20
NAMES = ["x", "y", "z", "roll", "pitch", "yaw", "gripper"]
HOME = np.array([0.30, 0.0, 0.30, 0.0, 0.0, 0.0])
ABOVE = np.array([0.0, 0.0, 0.10, 0.0, 0.0, 0.0])
TREMOR = np.array([0.0003] * 3 + [0.001] * 3)  # metres and radians
SCATTER = np.array([0.04, 0.04, 0.003, 0.05, 0.05, 0.2])  # of a pose, between episodes
# For each task, the usual pose in which the object is picked up and the one in which it is put down.
TASKS = {
    "cube to tray": ([0.45, -0.15, 0.03, 0.0, 0.0, -0.3], [0.45, 0.20, 0.05, 0.0, 0.0, 0.4]),
    "cup to shelf": ([0.40, 0.12, 0.06, 0.0, 0.3, 0.2], [0.58, -0.10, 0.26, 0.0, 0.6, -0.2]),
    "peg to hole": ([0.52, 0.02, 0.04, 0.25, 0.0, -0.6], [0.36, -0.20, 0.08, 0.0, 0.0, 0.7]),
}


def glide(start: Floats, end: Floats, seconds: float) -> Floats:
    """A minimum-jerk move, which starts and ends at rest."""
    n_steps = round(seconds * FPS)
    time = np.linspace(0, 1, n_steps + 1)[1:, None]
    return start + (end - start) * time**3 * (10 - 15 * time + 6 * time**2)


def tremor(n_steps: int, random: np.random.Generator) -> Floats:
    """Noise for a pose, smoothed over four steps."""
    noise = random.normal(0, TREMOR, (n_steps + 3, len(TREMOR)))
    return (noise[:-3] + noise[1:-2] + noise[2:-1] + noise[3:]) / 2


def simulate(task: str, random: np.random.Generator) -> Floats:
    """One episode, as `[steps, NAMES]`. The gripper is 1 while it is closed."""
    usual_pick, usual_place = TASKS[task]
    pick = np.array(usual_pick) + random.normal(0, SCATTER)
    place = np.array(usual_place) + random.normal(0, SCATTER)
    pose = HOME + random.normal(0, SCATTER / 4)
    plan = [  # (target, seconds, gripper); a target that repeats is a pause
        (pose, 0.3, 0),
        (pick + ABOVE, 1.3, 0),
        (pick, 0.7, 0),
        (pick, 0.2, 0),
        (pick, 0.4, 1),
        (pick + ABOVE, 0.6, 1),
        (place + ABOVE, 1.4, 1),
        (place, 0.7, 1),
        (place, 0.2, 1),
        (place, 0.4, 0),
        (place + ABOVE, 0.6, 0),
    ]
    parts = []
    for target, seconds, gripper in plan:
        poses = glide(pose, target, seconds * random.uniform(0.8, 1.25))
        grippers = np.full(len(poses), gripper)
        parts.append(np.column_stack([poses, grippers]))
        pose = target
    actions = np.concatenate(parts)
    actions[:, :-1] += tremor(len(actions), random)
    return actions


def table() -> str:
    """All episodes as CSV, with the tasks in turn."""
    random = np.random.default_rng(SEED)
    tasks = list(TASKS)
    rows = [["episode", "task", *NAMES]]
    for episode in range(N_EPISODES):
        task = tasks[episode % len(tasks)]
        for *pose, gripper in simulate(task, random):
            pose_cells = [f"{value:z.4f}" for value in pose]
            rows.append([str(episode), task, *pose_cells, f"{gripper:.0f}"])
    return "".join(",".join(row) + "\n" for row in rows)


if __name__ == "__main__":
    path = Path(__file__).with_name("pick_and_place.csv")
    path.write_text(table(), encoding="utf-8", newline="\n")
