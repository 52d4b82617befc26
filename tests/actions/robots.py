"""Simulated recordings, and helpers for the tests of tokenizers that are trained on them."""

import numpy as np

import workbench as wb

BOUNDED = ["tube", "set_bpe", "bpe"]


def wandering(seed=0, n_dims=3, n_episodes=6, n_steps=120, fps=20):
    """Smooth motion within ±1."""
    random = np.random.default_rng(seed)
    times = np.arange(n_steps)[:, None, None]
    shape = (3, n_dims)
    episodes = [
        np.sin(times * random.uniform(0.01, 0.12, shape) + random.uniform(0, 7, shape)).mean(axis=1)
        for _ in range(n_episodes)
    ]
    return wb.load_actions(episodes, fps=fps)


def with_columns(episodes, *makers):
    """Each maker gives a further dimension from an episode."""
    return wb.load_actions(
        [np.column_stack([own, *(make(own) for make in makers)]) for own in episodes], fps=episodes.fps
    )


def gripper(episode):
    return np.where(episode[:, 0] > 0, 1.0, -1.0)


def padding(episode):
    return np.zeros(len(episode))


def windows(episodes, n_steps, stride=1):
    """Chunks that start anywhere, and the action before each."""
    places = [(own, first) for own in episodes for first in range(0, len(own) - n_steps + 1, stride)]
    chunks = [own[first : first + n_steps] for own, first in places]
    return np.array(chunks), np.array([own[max(first - 1, 0)] for own, first in places])


def trained(corpus, scheme, n_merges=60, **settings):
    trainer = wb.make_trainer(corpus, scheme, **settings)
    return trainer.train(trainer.vocab_size + n_merges).tokenizer()


def sampled(tokenizer, random, horizon=None):
    """A stream that follows the masks."""
    ids = []
    while (legal := tokenizer.next_token_mask(ids, horizon)).any():
        ids.append(int(random.choice(np.flatnonzero(legal))))
    return ids
