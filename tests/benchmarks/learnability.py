"""Train one tiny transformer on each scheme's tokens, and print what it does with them, as a Markdown table.

    .venv/bin/pip install torch gym-pusht "pymunk<7"
    .venv/bin/python tests/benchmarks/learnability.py RECORDINGS RESULTS

RECORDINGS is the tests' folder of robot recordings. Each run is saved in the folder RESULTS as it ends, and is not
made again. It uses one thread, so `--only` and `--schemes` can share the work among processes.

All schemes get the same vocabulary size, model, batches and updates, and are fitted on the policy's training chunks
without a start, as a processor is. Actions are scaled to ±1. `tube` and Set-BPE get the same bound, and FAST the scale
at which its round trip has the same root mean square error as that of Set-BPE.

No figure gains from a broken stream. Errors are of streams written under masks, which are all whole. In closed loop
without masks the robot stands still for a broken one, which only costs it time.
"""

import argparse
import functools
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import push_t
import torch
from numpy.lib.stride_tricks import sliding_window_view
from tiny_policy import Policy

import workbench as wb

SCHEMES = ("repeat", "set_bpe", "fast", "tube")
VOCAB_SIZE = 1024
BOUND = 0.01
N_JUDGED = 1000  # held-out chunks
N_EPISODES = 200  # in closed loop, for each seed


class Setting(NamedTuple):
    recording: str
    horizon: int
    n_updates: int = 2000
    n_seeds: int = 6
    state_column: str = "observation.state"
    dims: slice = slice(None)  # of the actions and the states
    is_relative: bool = False  # whether a chunk counts from the last action
    is_simulated: bool = False  # whether `push_t` can run the policy


RIGHT_ARM = slice(7, 14)
SETTINGS = {
    "push-t": Setting("pusht-zarr", 16, n_updates=4000, n_seeds=8, state_column="state", is_simulated=True),
    "cr5": Setting("cr5-banana-v2", 10),
    "g1-arm": Setting("g1-v2", 16, dims=RIGHT_ARM),
    "g1-arm-relative": Setting("g1-v2", 16, dims=RIGHT_ARM, is_relative=True),
}


class Examples(NamedTuple):
    features: torch.Tensor
    chunks: np.ndarray  # what the policy is to write
    at_rest: np.ndarray  # the chunks that repeat the last action


class Demonstrations:
    """A setting's examples: a chunk from every step of the training episodes, and some from a held-out fifth."""

    def __init__(self, recordings, setting):
        self.setting = setting
        actions = wb.load_actions(recordings / setting.recording).hold_out(0.2)
        states = wb.load_actions(recordings / setting.recording, column=setting.state_column).hold_out(0.2)
        training, held_out = map(self._windows, states, actions)
        self._low, self._high = training[1].min(axis=(0, 1)), training[1].max(axis=(0, 1))
        observed = _observed(training[0], training[1][:, :2])
        self._mean, self._spread = observed.mean(axis=0), observed.std(axis=0)
        judged = np.linspace(0, len(held_out[0]) - 1, N_JUDGED).astype(int)
        self.training = self._examples(*training)
        self.held_out = self._examples(*(part[judged] for part in held_out))

    def _windows(self, states, actions):
        """For each chunk, the two states that the policy has seen, and the two actions before it joined to it."""
        seen, acted = [], []
        for own_states, own_actions in zip(states, actions, strict=True):
            acted.append(sliding_window_view(own_actions, 2 + self.setting.horizon, axis=0))
            seen.append(sliding_window_view(own_states[1:], 2, axis=0)[: len(acted[-1])])
        seen, acted = (np.concatenate(part).swapaxes(1, 2)[..., self.setting.dims] for part in (seen, acted))
        return push_t.with_angle_as_vector(seen) if self.setting.is_simulated else seen, acted

    def _examples(self, states, actions):
        scaled = 2 * (actions - self._low) / (self._high - self._low) - 1
        if self.setting.is_relative:
            scaled = scaled - scaled[:, 1:2]
        at_rest = np.repeat(scaled[:, 1:2], self.setting.horizon, axis=1)
        return Examples(self.features(states, actions[:, :2]), scaled[:, 2:], at_rest)

    def features(self, states, actions):
        return torch.from_numpy(np.float32((_observed(states, actions) - self._mean) / self._spread))

    def in_own_units(self, chunks):
        return (chunks + 1) / 2 * (self._high - self._low) + self._low


def _observed(states, actions):
    """The state, the last action, and how each has just changed."""
    return np.hstack([states[:, 1], actions[:, 1], states[:, 1] - states[:, 0], actions[:, 1] - actions[:, 0]])


def error(chunks, wanted):
    """The mean of the chunks' root mean square errors, in percent of the range."""
    return 50 * float(np.sqrt(np.square(chunks - wanted).mean(axis=(1, 2))).mean())


# Tokenizers


@functools.cache
def fitted(data, scheme, seed):
    """A seed shuffles the chunks. Only `tube` depends on their order, since it trains on samples of them."""
    chunks = data.training.chunks
    if seed is not None:
        chunks = np.random.default_rng(seed).permutation(chunks)
    settings = {"scale": matching_scale(data)} if scheme == "fast" else {"max_error": BOUND, "needs_start": False}
    return wb.make_trainer(chunks, scheme, horizon=chunks.shape[1], **settings).train(VOCAB_SIZE).tokenizer()


def matching_scale(data):
    some = data.training.chunks[::20]

    def round_trip_error(tokenizer):
        return np.sqrt(np.square(tokenizer.decode_batch(tokenizer.encode_batch(some)) - some).mean())

    scale = 10
    for _ in range(6):  # the error is nearly in inverse proportion to the scale
        unmerged = wb.make_trainer(some, "fast", horizon=some.shape[1], scale=scale).tokenizer()
        scale *= round_trip_error(unmerged) / round_trip_error(fitted(data, "set_bpe", None))
    return scale


# Policies


class Writer:
    """A policy that has learned a tokenizer's streams of the training chunks."""

    def __init__(self, data, tokenizer, seed):
        self._data = data
        self._tokenizer = tokenizer
        torch.manual_seed(seed)
        self._policy = Policy(data.training.features.shape[1], tokenizer.vocab_size)
        self._policy.fit(data.training.features, tokenizer.encode_batch(data.training.chunks), data.setting.n_updates)
        self._masks = tokenizer.logits_processor(prompt_length=1, eos_token_id=self._policy.end)

    def streams(self, features, *, is_greedy=True, is_masked=True):
        return self._policy.generate(features, is_greedy=is_greedy, keep_valid=self._masks if is_masked else None)

    def act(self, states, actions, **way):
        """Chunks in the robot's units. For a broken stream, it repeats the last action."""
        streams = self.streams(self._data.features(states, actions), **way)
        chunks = np.repeat(actions[:, 1:], self._data.setting.horizon, axis=1)
        for number, ids in enumerate(streams):
            if self._tokenizer.is_valid(ids):
                chunks[number] = self._data.in_own_units(self._tokenizer.decode(ids))
        return chunks


def coverage(act, seed):
    """Each seed has episodes of its own, which are the same for all schemes."""
    return np.mean(push_t.best_coverages(act, range(seed * N_EPISODES, (seed + 1) * N_EPISODES)))


def measure(data, tokenizer, seed):
    writer = Writer(data, tokenizer, seed)
    features, chunks, _ = data.held_out
    result = {
        "tokens": np.mean([len(ids) for ids in tokenizer.encode_batch(chunks, on_overflow="clip")]),
        "error, greedy": error(tokenizer.decode_batch(writer.streams(features)), chunks),
        "error, sampled": error(tokenizer.decode_batch(writer.streams(features, is_greedy=False)), chunks),
        "whole without masks": np.mean([tokenizer.is_valid(ids) for ids in writer.streams(features, is_masked=False)]),
    }
    if data.setting.is_simulated:
        result["coverage, greedy"] = coverage(writer.act, seed)
        result["coverage, sampled"] = coverage(functools.partial(writer.act, is_greedy=False), seed)
        result["coverage without masks"] = coverage(functools.partial(writer.act, is_masked=False), seed)
    return result


def measure_rest(data, seed):
    """What a policy achieves that only repeats the last action."""
    result = {"error, greedy": error(data.held_out.at_rest, data.held_out.chunks)}
    if data.setting.is_simulated:
        result["coverage, greedy"] = coverage(lambda _, actions: actions[:, [1] * push_t.N_EXECUTED], seed)
    return result


# The table

FORMATS = {
    "tokens": ".1f",
    "error, greedy": ".2f",
    "error, sampled": ".2f",
    "whole without masks": ".0%",
    "coverage, greedy": ".3f",
    "coverage, sampled": ".3f",
    "coverage without masks": ".3f",
}


def result_of(path, data, scheme, seed):
    if not path.exists():
        if scheme == "repeat":
            result = measure_rest(data, seed)
        else:
            result = measure(data, fitted(data, scheme, seed if scheme == "tube" else None), seed)
        path.write_text(json.dumps(result, indent=1))
    return json.loads(path.read_text())


def summary(column, results):
    """The mean over the seeds, with its standard error if they differ."""
    values = [result[column] for result in results if column in result]
    if not values:
        return ""
    mean = format(np.mean(values), FORMATS[column])
    if len(set(values)) == 1:
        return mean
    return f"{mean} ± {np.std(values, ddof=1) / len(values) ** 0.5:{FORMATS[column]}}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--schemes", nargs="+", choices=SCHEMES, default=SCHEMES)
    parser.add_argument("--only", nargs="+", choices=list(SETTINGS), default=list(SETTINGS))
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    print(f"| setting | scheme | {' | '.join(FORMATS)} |\n|---|---|{'--:|' * len(FORMATS)}")
    for name in options.only:
        data = Demonstrations(options.recordings, SETTINGS[name])
        for scheme in options.schemes:
            paths = [options.results / f"{name} {scheme} {seed}.json" for seed in range(data.setting.n_seeds)]
            results = [result_of(path, data, scheme, seed) for seed, path in enumerate(paths)]
            print(f"| {name} | {scheme} | {' | '.join(summary(column, results) for column in FORMATS)} |", flush=True)


if __name__ == "__main__":
    main()
