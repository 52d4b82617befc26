"""Tokens for each held-out chunk of real recordings, by scheme, as Markdown tables.

    .venv/bin/python tests/benchmarks/action_tokens.py RECORDINGS [--only schemes splits no_start sharing speed]

RECORDINGS is the folder that the tests read. Every bound is the default, and a chunk starts at every step.
"""

import argparse
import statistics
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

import workbench as wb

VOCAB_SIZE = 2048
SHARED_FPS = 15


class Recording(NamedTuple):
    path: str
    held_out: float
    horizon: int = 30
    column: str | list[str] | None = None


TUNED_ON = {
    "so101-v3": Recording("so101-v3", 0.3),
    "cr5-banana-v2": Recording("cr5-banana-v2", 0.2, horizon=10),
    "panda-npy": Recording("panda-npy", 0.22),
    "g1-v2": Recording("g1-v2", 0.1),
}
OTHERS = {
    "franka-sim-v2": Recording("franka-sim-v2", 0.25, column=["action.joints", "action.gripper_*"]),
    "pusht-zarr": Recording("pusht-zarr", 0.1, horizon=16),
    "robosuite-v10": Recording("robosuite-v10/[dlnps]*/*/demo.hdf5", 0.2, horizon=20),
}


class Result(NamedTuple):
    tokens: float  # for each chunk
    rms: float  # in error bounds, as is the next
    worst: float


def split(folder, recording, seed=0):
    episodes = wb.load_actions(str(folder / recording.path), column=recording.column)
    return episodes.hold_out(recording.held_out, seed=seed)


def windows(episodes, horizon):
    """(chunks, starts)."""
    places = [(episode, first) for episode in episodes for first in range(1, len(episode) - horizon + 1)]
    chunks = np.array([episode[first : first + horizon] for episode, first in places])
    return chunks, np.array([episode[first - 1] for episode, first in places])


def trained(training, scheme, vocab_size=VOCAB_SIZE, **settings):
    return wb.make_trainer(training, scheme, planned_vocab_size=vocab_size, **settings).train(vocab_size).tokenizer()


def measured(tokenizer, held_out, bounds=None):
    chunks, starts = windows(held_out, tokenizer.quantizer.horizon)
    streams = tokenizer.encode_batch(chunks, starts, on_overflow="clip")
    errors = np.abs(tokenizer.decode_batch(streams, starts) - chunks) / (bounds or tokenizer.quantizer.max_error)
    return Result(statistics.mean(map(len, streams)), np.sqrt(np.mean(errors**2)), errors.max())


def fast_like(tube, rms, training, held_out):
    """FAST, relative to the start, at the scale that gives this error."""
    bounds = tube.quantizer.max_error
    settings = {"horizon": tube.quantizer.horizon, "order": 1}
    low, high = 1, 1000
    for _ in range(12):
        scale = (low * high) ** 0.5
        unmerged = wb.make_trainer(training, "fast", scale=scale, **settings).tokenizer()
        if measured(unmerged, held_out, bounds).rms > rms:
            low = scale
        else:
            high = scale
    return measured(trained(training, "fast", scale=scale, **settings), held_out, bounds)


def scheme_rows(folder):
    yield "Recording", "Chunk", "tube", "Set-BPE", "Ratio", "Flat BPE", "FAST", "RMSE: tube, FAST", "Worst: tube, FAST"
    for name, recording in (TUNED_ON | OTHERS).items():
        training, held_out = split(folder, recording)
        tokenizers = [trained(training, scheme, horizon=recording.horizon) for scheme in ("tube", "set_bpe", "bpe")]
        tube, set_bpe, flat = (measured(tokenizer, held_out) for tokenizer in tokenizers)
        fast = fast_like(tokenizers[0], tube.rms, training, held_out)
        yield (
            name,
            f"{recording.horizon} × {len(training.names)}",
            tube.tokens,
            set_bpe.tokens,
            f"{tube.tokens / set_bpe.tokens:.2f}",
            flat.tokens,
            fast.tokens,
            f"{tube.rms:.2f}, {fast.rms:.2f}",
            f"{tube.worst:.2f}, {fast.worst:.1f}",
        )


def split_rows(folder):
    """The tokens of tube over those of Set-BPE."""
    seeds = (1, 2, 3)
    yield "Recording", *(f"Seed {seed}" for seed in seeds)
    for name, recording in TUNED_ON.items():
        ratios = []
        for seed in seeds:
            training, held_out = split(folder, recording, seed)
            tokenizers = [trained(training, scheme, horizon=recording.horizon) for scheme in ("tube", "set_bpe")]
            tube, set_bpe = (measured(tokenizer, held_out) for tokenizer in tokenizers)
            ratios.append(f"{tube.tokens / set_bpe.tokens:.2f}")
        yield name, *ratios


def no_start_rows(folder):
    """Tokens without a start, and how many more that is for each dimension."""
    yield "Recording", "tube", "Set-BPE", "Flat BPE"
    for name, recording in TUNED_ON.items():
        training, held_out = split(folder, recording)
        cells = []
        for scheme in ("tube", "set_bpe", "bpe"):
            usual, alone = (
                measured(trained(training, scheme, horizon=recording.horizon, needs_start=needs), held_out).tokens
                for needs in (True, False)
            )
            cells.append(f"{alone:.1f} (+{(alone - usual) / len(training.names):.1f})")
        yield name, *cells


def at_shared_rate(episodes):
    """A recording that states no rate is taken to have that one."""
    return episodes.resampled(SHARED_FPS) if episodes.fps else episodes


def sharing_rows(folder):
    """Chunks of a second. The last column is a vocabulary of the other three."""
    yield "Recording", "Scheme", "Its own", "Shared", "Shared, 8,192 tokens", "Left out"
    splits = {name: [*map(at_shared_rate, split(folder, recording))] for name, recording in TUNED_ON.items()}
    robots = {name: training for name, (training, _) in splits.items()}
    for scheme in ("tube", "set_bpe"):
        shared = [trained(robots, scheme, size, horizon=SHARED_FPS) for size in (VOCAB_SIZE, 4 * VOCAB_SIZE)]
        for name, (training, held_out) in splits.items():
            own = trained(training, scheme, horizon=SHARED_FPS)
            tokenizers = [own, *(each.for_robot(name) for each in shared)]
            others = trained({other: robots[other] for other in robots if other != name}, scheme, horizon=SHARED_FPS)
            try:
                left_out = measured(others.for_robot(training), held_out).tokens
            except ValueError:
                left_out = "refused"
            yield name, scheme, *(measured(tokenizer, held_out).tokens for tokenizer in tokenizers), left_out


def speed_rows(folder):
    yield "Recording", "Train tube, s", "Encode one chunk, ms", "In a batch, ms"
    for name, recording in TUNED_ON.items():
        training, held_out = split(folder, recording)
        chunks, starts = windows(held_out, recording.horizon)
        trained(training, "tube", 300, horizon=recording.horizon).encode(chunks[0], starts[0])  # loads the kernels
        started = time.perf_counter()
        tokenizer = trained(training, "tube", horizon=recording.horizon)
        training_end = time.perf_counter()
        for chunk, start in zip(chunks, starts, strict=True):
            tokenizer.encode(chunk, start)
        singles_end = time.perf_counter()
        tokenizer.encode_batch(chunks, starts)
        encoding = np.diff([training_end, singles_end, time.perf_counter()]) * 1000 / len(chunks)
        yield name, training_end - started, *(f"{milliseconds:.2f}" for milliseconds in encoding)


TABLES = {
    "schemes": scheme_rows,
    "splits": split_rows,
    "no_start": no_start_rows,
    "sharing": sharing_rows,
    "speed": speed_rows,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(TABLES), default=list(TABLES))
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # small recordings run out of pairs, and what is clipped shows in the errors
    for table in options.only:
        for number, row in enumerate(TABLES[table](options.recordings)):
            cells = [cell if isinstance(cell, str) else f"{cell:.1f}" for cell in row]
            print("|", " | ".join(cells), "|", flush=True)
            if number == 0:
                print("|---|" + "--:|" * (len(cells) - 1))
        print()


if __name__ == "__main__":
    main()
