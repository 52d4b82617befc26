"""One measurement per process: `python cases.py CASE JSON-ARGUMENTS` prints seconds, peak memory and a check value.

A peer is imported before its clock starts. Ours pays for Numba's import and for loading its cache on the clock.
"""

import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

VOCAB_SIZE = 32_768
GPT2 = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
RESULT = {}


@contextmanager
def clock():
    started = time.perf_counter()
    yield
    RESULT["seconds"] = time.perf_counter() - started


def median_seconds(call, n_calls):
    times = []
    for _ in range(n_calls):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    RESULT["seconds"] = statistics.median(times)


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def merge_as_pair(merge):
    """A step that admits a character counts as -1 and its code point."""
    if merge.char is not None:
        return -1, ord(merge.char)
    return merge.left, merge.right


def peak_megabytes():
    """Of this process alone: getrusage would count the parent's memory too. 0 where there is no /proc."""
    status = Path("/proc/self/status")
    if not status.exists():
        return 0
    kibibytes = status.read_text().split("VmHWM:")[1].split()[0]
    return int(kibibytes) / 976.6


def documents(path):
    """64 KB each, cut between characters."""
    data = Path(path).read_bytes()
    start = 0
    while start < len(data):
        stop = start + 65_536
        while stop < len(data) and data[stop] & 0xC0 == 0x80:
            stop += 1
        yield data[start:stop].decode()
        start = stop


def train(path, imported=False, **settings):
    import workbench as wb

    if imported:
        _ = wb.TextTrainer, wb.load_text  # each is imported on first use
    with clock():
        tokenizer = wb.TextTrainer(wb.load_text(path), **settings).train(VOCAB_SIZE).tokenizer()
    RESULT["megabytes"] = peak_megabytes()  # listing the merges is not part of training
    return digest([merge_as_pair(merge) for merge in tokenizer.merges])


def train_gigabpe(path):
    import gigabpe

    with clock():
        gigabpe.train_bpe([path], vocab_size=VOCAB_SIZE, pretokenizer="bytelevel")


def train_gigatoken(path):
    import gigatoken

    with clock():
        gigatoken.train_bpe(Path(path), VOCAB_SIZE, [])


def train_ffbpe(path):
    import ffbpe

    with clock():
        ffbpe.train_bpe(documents(path), vocab_size=VOCAB_SIZE)


def train_rustbpe(path):
    import rustbpe

    with clock():
        rustbpe.Tokenizer().train_from_iterator(documents(path), VOCAB_SIZE, pattern=GPT2)


def train_tokenizers(path):
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    with clock():
        trainer = trainers.BpeTrainer(vocab_size=VOCAB_SIZE, initial_alphabet=alphabet, show_progress=False)
        tokenizer.train([path], trainer)


def step(path):
    import workbench as wb

    trainer = wb.TextTrainer(wb.load_text(path))
    median_seconds(trainer.step, VOCAB_SIZE - 256)


def one_piece(path, n_bytes, what, repeated):
    """Train or encode a single piece, with the kernels loaded."""
    import workbench as wb

    with open(path, "rb") as file:
        text = "a" * n_bytes if repeated else file.read(n_bytes).decode(errors="ignore")
    wb.TextTrainer(["warm"], split=None).train(257).tokenizer().encode_batch(["warm"])
    with clock():
        tokenizer = wb.TextTrainer([text], split=None).train(270 if repeated else 4096).tokenizer()
    if what == "encode":
        with clock():
            tokenizer.encode_batch([text])


def actions(path, scheme, encode=False):
    import numpy as np

    import workbench as wb

    cells = np.load(path)
    bins = (17, 17, 17, 41, 41, 41, 2)
    make_trainer = wb.SetBPETrainer if scheme == "set_bpe" else wb.FlatBPETrainer  # which imports it
    with clock():
        serializer = make_trainer(cells, bins=bins).train(4096).tokenizer()
    if encode:
        chunks = cells[:, :192].reshape(-1, 16, 7)
        with clock():
            serializer.encode_batch(chunks)
    return digest(serializer.to_dict())


def report(path, scheme):
    command = [Path(sys.executable).with_name("bpe-workbench"), "report", path, "--scheme", scheme]
    with tempfile.TemporaryDirectory() as out:
        subprocess.run([*command, "--vocab-size", "2048", "--out", f"{out}/report"], check=True, capture_output=True)
    times = os.times()
    RESULT["seconds"] = times.children_user + times.children_system


def start(merge):
    with clock():
        import workbench as wb

        if merge:
            wb.TextTrainer(wb.load_sample()).step()


def main(cases):
    RESULT["check"] = cases[sys.argv[1]](**json.loads(sys.argv[2]))
    RESULT.setdefault("megabytes", peak_megabytes())
    print(json.dumps(RESULT))


if __name__ == "__main__":
    main(globals())
