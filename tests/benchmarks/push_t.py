"""Push-T in closed loop: a policy pushes a T-shaped block onto its outline, in gym-pusht's simulator."""

import numpy as np

N_STEPS = 296
N_EXECUTED = 8  # steps of each chunk


def with_angle_as_vector(states):
    """The last entry of a state is the block's angle, which would jump at a whole turn."""
    angles = states[..., -1:]
    return np.concatenate([states[..., :-1], np.cos(angles), np.sin(angles)], axis=-1)


class Episode:
    """One simulated episode, with its last two states and actions. The pusher begins at rest."""

    def __init__(self, seed):
        from gym_pusht.envs import PushTEnv

        self._simulator = PushTEnv(obs_type="state")
        state, _ = self._simulator.reset(seed=seed)
        self.states = [with_angle_as_vector(state)] * 2
        self.actions = [state[:2]] * 2
        self.best_coverage = 0
        self.is_solved = False

    def execute(self, chunk):
        for action in np.clip(chunk[:N_EXECUTED], 0, 512):
            state, _, self.is_solved, _, outcome = self._simulator.step(action)
            self.states = [self.states[1], with_angle_as_vector(state)]
            self.actions = [self.actions[1], action]
            self.best_coverage = max(self.best_coverage, outcome["coverage"])
            if self.is_solved:
                break


def best_coverages(act, seeds):
    """For each seed's episode, the greatest share of the outline that the block ever covered.

    `act` takes the last two states and actions of some episodes, as `[episodes, 2, ...]`, and returns their chunks.
    """
    episodes = list(map(Episode, seeds))
    for _ in range(N_STEPS // N_EXECUTED):
        running = [episode for episode in episodes if not episode.is_solved]
        if not running:
            break
        chunks = act(np.array([each.states for each in running]), np.array([each.actions for each in running]))
        for episode, chunk in zip(running, chunks, strict=True):
            episode.execute(chunk)
    return [episode.best_coverage for episode in episodes]
