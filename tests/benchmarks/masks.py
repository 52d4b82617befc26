"""Time the logits processor for each row and step, and `decode_prefix`, along real streams of a recording.

    .venv/bin/python tests/benchmarks/masks.py RECORDING [--horizon 30] [--fast-plus FOLDER]

"Masks" is finding what may follow. "Whole call" adds writing the logits, of a model with PaliGemma's 257,152 ids.
With beams, the rows change places at every step. It needs torch, and uses one thread.
"""

import argparse
import time

import numpy as np
import torch

import workbench as wb

VOCAB_SIZE = 2048
N_MODEL_IDS = 257_152
PROMPT_LENGTH = 200
N_CHUNKS = 64
CASES = {"1 row": (1, False), "8 rows": (8, False), "64 rows": (64, False), "64 beams": (64, True)}


def steps(streams, n_rows, has_beams):
    """Each `input_ids` of generating the streams, some rows at a time. No row has ended."""
    random = np.random.default_rng(0)
    for first in range(0, len(streams), n_rows):
        batch = streams[first : first + n_rows]
        n_steps = min(map(len, batch))
        rows = np.array([[0] * PROMPT_LENGTH + ids[:n_steps] for ids in batch])
        for step in range(n_steps):
            yield torch.tensor((random.permutation(rows) if has_beams else rows)[:, : PROMPT_LENGTH + step])


def microseconds(call, inputs):
    """For each row and step, the best of five."""
    times = []
    for _ in range(5):
        started = time.process_time()
        for input_ids in inputs:
            call(input_ids)
        times.append(time.process_time() - started)
    return 1e6 * min(times) / sum(map(len, inputs))


def prefix_microseconds(tokenizer, streams):
    """For a whole stream, which is the slowest prefix."""
    return microseconds(lambda rows: tokenizer.decode_prefix(*rows), [[ids] for ids in streams])


def trained(episodes, scheme, horizon):
    settings = {} if scheme == "fast" else {"needs_start": False}
    trainer = wb.make_trainer(episodes, scheme, horizon=horizon, planned_vocab_size=VOCAB_SIZE, **settings)
    return trainer.train(VOCAB_SIZE).tokenizer()


def print_row(episodes, tokenizer):
    scheme, horizon = tokenizer.scheme, tokenizer.quantizer.horizon
    token_ids = N_MODEL_IDS - 129 - np.arange(tokenizer.vocab_size)
    chunks = [chunk.actions for chunk in episodes.chunks(horizon)][:N_CHUNKS]
    streams = [token_ids[ids].tolist() for ids in tokenizer.encode_batch(chunks)]
    keep_valid = tokenizer.logits_processor(prompt_length=PROMPT_LENGTH, eos_token_id=1, token_ids=token_ids)
    times = [microseconds(keep_valid.allowed, list(steps(streams, *case))) for case in CASES.values()]
    scores = torch.zeros(1, N_MODEL_IDS)
    times.append(microseconds(lambda input_ids: keep_valid(input_ids, scores), list(steps(streams, 1, False))))
    times.append(prefix_microseconds(tokenizer, tokenizer.encode_batch(chunks)))
    print(f"| {scheme} | {tokenizer.vocab_size:,} | {' | '.join(f'{each:.1f} µs' for each in times)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recording")
    parser.add_argument("--horizon", type=int, default=30)
    parser.add_argument("--fast-plus", metavar="FOLDER")
    options = parser.parse_args()
    torch.set_num_threads(1)
    episodes = wb.load_actions(options.recording)
    print(f"| Scheme | Tokens | {' | '.join(f'Masks, {case}' for case in CASES)} | Whole call, 1 row | decode_prefix |")
    print(f"|---|{'--:|' * (len(CASES) + 3)}")
    for scheme in ("tube", "set_bpe", "bpe", "fast"):
        print_row(episodes, trained(episodes, scheme, options.horizon))
    if options.fast_plus:
        fast = wb.load_tokenizer(options.fast_plus)
        print_row(episodes, fast.for_robot(episodes, horizon=options.horizon, scaling="quantiles"))


if __name__ == "__main__":
    main()
