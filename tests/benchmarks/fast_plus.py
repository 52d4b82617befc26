"""Measure the released FAST+ on real recordings, and time our processor against the original's way.

    .venv/bin/python tests/benchmarks/fast_plus.py FAST_PLUS RECORDINGS

The original's way is SciPy's transform, and then tokenizers on each chunk, without transformers' own overhead.
Times are the processor's, for each chunk of float32, and the best of seven passes over 1,024 chunks.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import workbench as wb

sys.path.insert(0, str(Path(__file__).parents[1]))
from actions.original_fast import OriginalFast
from actions.robots import windows

HORIZONS = {"so101-v3": 30, "cr5-banana-v2": 10, "g1-v2": 30}
BATCH_SIZES = (1, 32, 256)
N_CHUNKS = 1024


def microseconds(call, items, batch_size):
    times = []
    for _ in range(7):
        started = time.process_time()
        for first in range(0, len(items), batch_size):
            call(items[first : first + batch_size])
        times.append(time.process_time() - started)
    return 1e6 * min(times) / len(items)


def print_costs(name, fast, episodes, horizon):
    tokenizer = fast.for_robot(episodes, horizon=horizon, scaling="quantiles")
    errors = wb.analysis.errors(tokenizer, episodes)
    share = (errors["worst_error"] / np.ptp(np.concatenate(episodes), axis=0)).max()
    n_tokens = horizon * wb.analysis.summary(tokenizer, episodes)["tokens_per_step"]
    print(f"| {name} | {horizon} × {len(errors)} | {n_tokens:.1f} | {share:.1%} | {errors['n_clipped'].sum()} |")


def print_times(name, fast, original, episodes, horizon):
    low, high = np.percentile(np.concatenate(episodes), [1, 99], axis=0)
    chunks = np.random.default_rng(0).permutation(windows(episodes, horizon)[0])[:N_CHUNKS]
    chunks = (2 * (chunks - low) / np.where(high > low, high - low, 1) - 1).astype(np.float32)
    processor, n_dims = wb.ActionProcessor(fast), chunks.shape[2]
    streams = processor(chunks)
    assert streams == original.encode(chunks)
    pairs = [[microseconds(call, chunks, size) for call in (processor, original.encode)] for size in BATCH_SIZES]
    ours = microseconds(lambda own: processor.decode(own, time_horizon=horizon, action_dim=n_dims), streams, 1)
    pairs.append([ours, microseconds(lambda own: original.decode(*own, n_dims), streams, 1)])
    print(f"| {name} | {' | '.join(f'{ours:.1f}, {theirs:.0f}' for ours, theirs in pairs)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("fast_plus", type=Path)
    parser.add_argument("recordings", type=Path)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*clamped")
    fast, original = wb.load_tokenizer(options.fast_plus), OriginalFast.open(options.fast_plus)
    recordings = {name: wb.load_actions(options.recordings / name) for name in HORIZONS}
    print("| Recording | Chunk | Tokens | Worst error, of a range | Coefficients clamped |")
    for name, episodes in recordings.items():
        print_costs(name, fast, episodes, HORIZONS[name])
    print(f"\n| µs: ours, the original's | {' | '.join(f'Encode {size}' for size in BATCH_SIZES)} | Decode 1 |")
    for name, episodes in recordings.items():
        print_times(name, fast, original, episodes, HORIZONS[name])


if __name__ == "__main__":
    main()
