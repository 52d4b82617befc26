"""Train one tiny transformer on each scheme's tokens, and print how near its chunks come to held-out ones.

    .venv/bin/python tests/benchmarks/learnability.py RECORDINGS RESULTS

RECORDINGS is the tests' folder of robot recordings. Each run is saved in the folder RESULTS as it ends, and is not
made again. It needs torch, and uses one thread.

All schemes get the same vocabulary size, model, batches and updates. Actions are scaled to ±1. `tube` and Set-BPE get
the same bound, and FAST the scale at which its round trip has the same root mean square error as that of `tube`.
The model always sees the last action, so a scheme that decodes from it is told nothing more than the others.
"""

import argparse
import functools
import itertools
import json
import math
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tiny_policy import Policy

import workbench as wb

RECORDINGS = {"pusht-zarr": ("state", 16), "cr5-banana-v2": ("observation.state", 10)}  # the state's column, horizon
SCHEMES = ("tube", "set_bpe", "fast")
SECOND_ORDER = "set_bpe_order_2"
BOUND = 0.01
N_JUDGED = 1000  # held-out chunks
WAYS = ("greedy, masked", "sampled, masked", "greedy, free", "sampled, free")


class Setting(NamedTuple):
    recording: str
    scheme: str
    needs_start: bool
    vocab_size: int
    n_updates: int
    is_told_place: bool


class Examples(NamedTuple):
    states: np.ndarray  # the state, the last action, and how each has just changed
    starts: np.ndarray
    chunks: np.ndarray


def examples(actions, states, horizon):
    """A chunk starts at every step."""
    found = []
    for acted, seen in zip(actions, states, strict=True):
        for step in range(2, len(acted) - horizon + 1):
            changes = seen[step] - seen[step - 1], acted[step - 1] - acted[step - 2]
            state = np.concatenate([seen[step], acted[step - 1], *changes])
            found.append((state, acted[step - 1], acted[step : step + horizon]))
    return Examples(*map(np.array, zip(*found, strict=True)))


@functools.cache
def prepared(folder):
    """The training episodes, the examples from them, and the examples from a fifth of the episodes, held out."""
    column, horizon = RECORDINGS[folder.name]
    actions = wb.load_actions(folder).hold_out(0.2)
    states = wb.load_actions(folder, column=column).hold_out(0.2)
    frames = np.concatenate(actions[0])
    low, high = frames.min(axis=0), frames.max(axis=0)
    scaled = [[2 * (episode - low) / (high - low) - 1 for episode in part] for part in actions]
    training, held_out = (examples(*part, horizon) for part in zip(scaled, states, strict=True))
    judged = np.linspace(0, len(held_out.chunks) - 1, N_JUDGED).astype(int)
    held_out = Examples(*(part[judged] for part in held_out))
    mean, spread = training.states.mean(axis=0), training.states.std(axis=0)
    standard = [part._replace(states=np.float32((part.states - mean) / spread)) for part in (training, held_out)]
    return scaled[0], *standard


def rms(misses):
    return float(np.sqrt(np.mean(np.square(misses))))


def error(chunks, wanted):
    """The mean of the chunks' root mean square errors, in percent of the range."""
    return 50 * float(np.mean([rms(misses) for misses in chunks - wanted]))


def round_trip(tokenizer, part):
    return tokenizer.decode_batch(tokenizer.encode_batch(part.chunks, part.starts, on_overflow="clip"), part.starts)


@functools.cache
def tokenized(folder, scheme, needs_start, vocab_size):
    """A tokenizer, and its streams of the training chunks. Each scheme learns from chunks that start at every step."""
    episodes, training, _ = prepared(folder)
    horizon = training.chunks.shape[1]
    if scheme != "tube":  # which does so by itself
        episodes = [episode[first:] for episode in episodes for first in range(horizon)]
    settings = {"max_error": BOUND, "needs_start": needs_start}
    if scheme == SECOND_ORDER:
        scheme, settings = "set_bpe", settings | {"order": 2}
    if scheme == "fast":
        settings = {"order": int(needs_start), "scale": matching_scale(folder, needs_start, vocab_size)}
    trainer = wb.make_trainer(episodes, scheme, horizon=horizon, planned_vocab_size=vocab_size, **settings)
    tokenizer = trainer.train(vocab_size).tokenizer()
    return tokenizer, tokenizer.encode_batch(training.chunks, training.starts, on_overflow="clip")


def matching_scale(folder, needs_start, vocab_size):
    episodes, training, _ = prepared(folder)
    some = Examples(*(part[::20] for part in training))
    wanted = rms(round_trip(tokenized(folder, "tube", needs_start, vocab_size)[0], some) - some.chunks)
    scale = 10
    for _ in range(6):  # the error is nearly in inverse proportion to the scale
        trainer = wb.make_trainer(episodes, "fast", horizon=some.chunks.shape[1], order=int(needs_start), scale=scale)
        scale *= rms(round_trip(trainer.tokenizer(), some) - some.chunks) / wanted
    return scale


def measure(folder, setting, seed):
    _, training, held_out = prepared(folder)
    tokenizer, streams = tokenized(folder, setting.scheme, setting.needs_start, setting.vocab_size)
    started = time.process_time()
    torch.manual_seed(seed)
    lengths = tokenizer.vocabulary.lengths.tolist() if setting.is_told_place else None
    policy = Policy(training.states.shape[1], tokenizer.vocab_size, lengths)
    policy.fit(torch.from_numpy(training.states), streams, setting.n_updates)
    states = torch.from_numpy(held_out.states)
    true_streams = tokenizer.encode_batch(held_out.chunks, held_out.starts, on_overflow="clip")
    result = {
        "tokens": np.mean([len(ids) for ids in true_streams]),
        "bits": policy.surprise(states, true_streams).item() / math.log(2) / len(states),
        "round trip": error(round_trip(tokenizer, held_out), held_out.chunks),
    }
    masks = tokenizer.logits_processor(prompt_length=1, eos_token_id=policy.end)
    for way, (masking, keep_valid) in itertools.product(("greedy", "sampled"), {"masked": masks, "free": None}.items()):
        written = policy.generate(states, is_greedy=way == "greedy", keep_valid=keep_valid)
        chunks = tokenizer.decode_batch(written, held_out.starts, on_invalid="hold")
        result[f"error, {way}, {masking}"] = error(chunks, held_out.chunks)
        result[f"valid, {way}, {masking}"] = 100 * np.mean([tokenizer.is_valid(ids) for ids in written])
        result[f"tokens, {way}, {masking}"] = np.mean([len(ids) for ids in written])
    return result | {"seconds": time.process_time() - started}


def result_of(options, setting, seed):
    path = options.results / f"{' '.join(map(str, setting))} {seed}.json"
    if not path.exists():
        path.write_text(json.dumps(measure(options.recordings / setting.recording, setting, seed), indent=1))
    return json.loads(path.read_text())


def print_table(options, name):
    """Means over the seeds. An error comes with its standard deviation."""
    held_out = prepared(options.recordings / name)[2]
    print(f"\n{name}: to repeat the last action errs by {error(held_out.starts[:, None], held_out.chunks):.2f}")
    columns = [f"{what}, {way}" for what in ("error", "valid") for way in WAYS]
    columns = ["tokens", "tokens, greedy, masked", "bits", "round trip", *columns]
    print(f"\n| scheme | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for scheme in options.schemes:
        setting = Setting(name, scheme, options.start, options.vocab_size, options.updates, options.places)
        results = [result_of(options, setting, seed) for seed in range(options.seeds)]
        cells = [summary(column, [result[column] for result in results]) for column in columns]
        print(f"| {scheme} | {' | '.join(cells)} |", flush=True)


def summary(column, values):
    if column.startswith("error") and len(values) > 1:
        return f"{np.mean(values):.2f} ± {np.std(values, ddof=1):.2f}"
    return f"{np.mean(values):.{2 if column.startswith(('error', 'round')) else 1}f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--updates", type=int, default=1000)
    parser.add_argument("--vocab-size", type=int, default=1024)
    parser.add_argument("--start", action="store_true", help="measure chunks from the last action")
    parser.add_argument("--places", action="store_true", help="tell the model how much of the chunk it has written")
    parser.add_argument("--schemes", nargs="+", choices=[*SCHEMES, SECOND_ORDER], default=SCHEMES)
    parser.add_argument("--only", nargs="+", choices=list(RECORDINGS), default=list(RECORDINGS))
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    # The table has what comes of these.
    warnings.filterwarnings("ignore", ".*(not one whole chunk|jump further|clipped)")
    for name in options.only:
        print_table(options, name)


if __name__ == "__main__":
    main()
