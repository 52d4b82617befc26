"""Memory that must not follow the size of a file, and the speed of reading recordings.

Each case returns its figures as a dict, and needs a process of its own, since a peak is that of a whole process.
`cases(folder)` writes the inputs and names the calls. To run them all:

    .venv/bin/python tests/benchmarks/data_cases.py
"""

import json
import random
import subprocess
import sys
import tempfile
import time
import warnings
import zipfile
from pathlib import Path

import numpy as np

import workbench as wb

N_GROUPS = 3000
N_TOKENS = 100_000


def resident_megabytes(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 976.6


def measured(work):
    """The peak above what the process holds now, and the processor's time. It needs Linux."""
    Path("/proc/self/clear_refs").write_text("5")  # forgets the earlier peak
    before = resident_megabytes("VmRSS")
    started = time.process_time()
    work()
    return {"seconds": time.process_time() - started, "megabytes": resident_megabytes("VmHWM") - before}


def read_parquet(path, small, what):
    """`what` is a method of the corpus. A small file is read first, which loads the libraries."""
    getattr(wb.load_text(small), what)()
    return measured(lambda: getattr(wb.load_text(path), what)())


def by_group(tokenizer, path, **options):
    tokenizer = wb.load_tokenizer(tokenizer)
    wb.analysis.by_group(tokenizer, wb.TextCorpus(["warm up"]))
    return measured(lambda: wb.analysis.by_group(tokenizer, wb.load_text(path, **options)))


def decode(tokenizer):
    """10 MB of prose."""
    tokenizer = wb.load_tokenizer(tokenizer)
    text = wb.load_sample("prose").preview(50_000)
    ids = tokenizer.encode(text) * (10**7 // len(text.encode()))
    tokenizer.decode(ids[:9])
    return measured(lambda: tokenizer.decode(ids))


def refuse(path, reader):
    import h5py  # noqa: F401
    import yaml  # noqa: F401

    _ = wb.ActionTokenizer
    read = {"counts": wb.PieceCounts.load, "actions": wb.load_actions, "tokenizer": wb.load_tokenizer}[reader]

    def work():
        try:
            read(path)
        except ValueError:
            return
        raise AssertionError(f"{path} was not refused")

    return measured(work)


def read_actions(path):
    """The least processor time of five readings, in turn with Arrow's own reader."""
    import pyarrow.csv

    readers = [wb.load_actions, pyarrow.csv.read_csv]
    rounds = [[measured(lambda read=read: read(path)) for read in readers] for _ in range(5)]
    ours, theirs = (min(figures["seconds"] for figures in own) for own in zip(*rounds, strict=True))
    return {"seconds": ours, "megabytes": rounds[0][0]["megabytes"], "times_pyarrow": ours / theirs}


def parquet_cases(folder):
    """Each file is one row group, of text that does not compress."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    noise = random.Random(0)
    for name, n_rows, row_bytes in [("small", 9, 100), ("short", 263_000, 2000), ("long", 526, 10**6)]:
        table = pa.table({"text": pa.array(noise.randbytes(row_bytes // 2).hex() for _ in range(n_rows))})
        pq.write_table(table, folder / f"{name}.parquet", write_batch_size=max(10**6 // row_bytes, 1))
    pq.write_table(table, folder / "one_page.parquet")
    for title, name, what in [
        ("Scan a 526 MB Parquet file", "short", "summary"),
        ("Scan one with 1 MB rows", "long", "summary"),
        ("Preview one with 1 MB rows", "long", "preview"),
        ("Preview one with 1 MB rows, written with the defaults", "one_page", "preview"),
    ]:
        yield title, read_parquet, {"path": folder / f"{name}.parquet", "small": folder / "small.parquet", "what": what}


def group_cases(folder):
    noise = random.Random(0)
    words = [" " + noise.randbytes(5).hex() for _ in range(N_TOKENS)]
    wb.TextTrainer(words, split=None).train(N_TOKENS).tokenizer().save_pretrained(folder / "large")
    texts = ["".join(noise.choices(words, k=200)) for _ in range(N_GROUPS)]
    (folder / "groups").mkdir()
    for at, text in enumerate(texts):
        (folder / "groups" / f"{at}.txt").write_text(text)
    (folder / "groups.csv").write_text("group,text\n" + "".join(f"{at},{text}\n" for at, text in enumerate(texts)))
    title = f"by_group, {N_GROUPS:,} groups, {N_TOKENS:,} tokens"
    yield f"{title}, files", by_group, {"tokenizer": folder / "large", "path": folder / "groups"}
    yield (
        f"{title}, a column",
        by_group,
        {"tokenizer": folder / "large", "path": folder / "groups.csv", "group_by": "group"},
    )


def decoding_cases(folder):
    wb.ByteTokenizer().save_pretrained(folder / "bytes")
    yield "Decode 10 MB, an id for each byte", decode, {"tokenizer": folder / "bytes"}
    yield "Decode 10 MB, GPT-2", decode, {"tokenizer": "openai-community/gpt2"}


def write_zeros(path, name, dtype, length, others=()):
    """An `.npz` file of a few megabytes that unpacks to a long array, and has the `others` beside it."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for key, values in {**dict(others), name: np.broadcast_to(np.zeros(1, dtype), length)}.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as file:
                np.save(file, values)


def refusal_cases(folder):
    import h5py

    counts = wb.count_pieces(["to be"]).save(folder / "counts.npz")
    write_zeros(counts, "data", "u1", 10**9, dict(np.load(counts)))
    yield "Refuse a counts.npz of 1 GB", refuse, {"path": counts, "reader": "counts"}

    with h5py.File(folder / "wide.h5", "w") as file:
        file.create_dataset("action", (30_000, 5_000), "f8", chunks=True)
    yield "Refuse HDF5 of 5,000 dimensions", refuse, {"path": folder / "wide.h5", "reader": "actions"}

    tokenizer = wb.make_trainer(wb.load_actions(np.arange(9.0)[:, None]), "bpe", order=0).tokenizer()
    levels = tokenizer.export(folder / "levels", "actioncodec2").parent
    write_zeros(levels / "primitives.npz", "dimension_0000", "f8", 150_000_000)
    yield "Refuse a primitives.npz of 1.2 GB", refuse, {"path": levels, "reader": "tokenizer"}

    nested = tokenizer.export(folder / "nested", "actioncodec2").parent
    aliases = [f"a{at + 1}: &a{at + 1} [{f'*a{at}, ' * 10}]" for at in range(8)]
    (nested / "config.yaml").write_text("\n".join(["a0: &a0 [1]", *aliases, "model_type: *a8"]))
    yield "Refuse a config.yaml of nested aliases", refuse, {"path": nested, "reader": "tokenizer"}


def recording_cases(folder):
    steps = np.random.default_rng(0).normal(size=(360_000, 7))
    table = np.c_[steps, *np.divmod(np.arange(len(steps)), 200)]
    header = ",".join([*(f"joint{at}" for at in range(7)), "episode", "frame"])
    np.savetxt(folder / "actions.csv", table, ["%.6f"] * 7 + ["%d"] * 2, ",", header=header, comments="")
    yield "Read a 27 MB action CSV", read_actions, {"path": folder / "actions.csv"}


GROUPS = [parquet_cases, group_cases, decoding_cases, refusal_cases, recording_cases]


def cases(folder, groups=GROUPS):
    """(title, case, its arguments). The files take 1.6 GB."""
    with warnings.catch_warnings(action="ignore"):
        return [case for group in groups for case in group(Path(folder))]


def in_new_process(case, arguments):
    command = [sys.executable, __file__, case.__name__, json.dumps(arguments, default=str)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for title, case, arguments in cases(scratch):
                figures = in_new_process(case, arguments)
                print(f"{title}:", ", ".join(f"{name} {value:.2f}" for name, value in figures.items()))
