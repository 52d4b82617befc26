"""Time the workbench and its peers in turn, each run in a process of its own, and print a Markdown table.

    python3 run.py test && python3 run.py peers
    .venv/bin/python tests/benchmarks/run.py CORPUS.txt [--cells CELLS.npy] [--only train encode]

Y is gigabpe's time to train on the corpus, in this run.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("BPE_PEERS", HERE.parents[1] / ".venv-peers")) / "bin" / "python"
GROUPS = ["train", "peers", "encode", "actions", "scale", "pieces", "start", "panel"]


def row(name, case, python=sys.executable, cold=False, **arguments):
    return name, [str(python), str(HERE / "cases.py"), case, json.dumps(arguments)], cold


def rows(group, options, scratch):
    path, cells = options.corpus, options.cells
    if group == "train":
        yield row("Train, gpt2 split", "train", path=path)
        yield row("Train, gpt2 split, imports not timed", "train", path=path, imported=True)
        for split in ("cl100k", "o200k"):
            yield row(f"Train, {split} split", "train", path=path, split=split)
        yield row('Train, unit="char"', "train", path=path, unit="char")
        yield row("One step(), median", "step", path=path)
    if group == "peers":
        for peer, python in {
            "gigatoken": PEERS,
            "ffbpe": PEERS,
            "rustbpe": sys.executable,
            "tokenizers": sys.executable,
        }.items():
            yield row(f"Train: {peer}", f"train_{peer}", python, path=path)
    if group == "encode":
        import workbench as wb

        with warnings.catch_warnings(action="ignore"):
            for format in ("huggingface", "tiktoken"):
                wb.load_tokenizer("openai-community/gpt2").export(scratch, format)
        libraries = {"workbench": sys.executable, "tokenizers": PEERS, "gigatoken": PEERS, "tiktoken": sys.executable}
        for library, python in libraries.items():
            yield row(f"encode_batch: {library}", "encode_batch", python, library=library, folder=scratch, path=path)
        for library, python in (libraries | {"tiktoken, encode_ordinary": sys.executable}).items():
            yield row(f"One sentence: {library}", "encode_sentence", python, library=library, folder=scratch)
    if group == "actions" and cells:
        yield row("Train Set-BPE", "actions", path=cells, scheme="set_bpe")
        yield row("Train flat BPE", "actions", path=cells, scheme="bpe")
        yield row("Encode Set-BPE chunks", "actions", path=cells, scheme="set_bpe", encode=True)
    if group == "scale":
        with open(f"{scratch}/tenfold.txt", "wb") as file:
            file.writelines([Path(path).read_bytes()] * 10)
        yield row("Train, the text ten times over", "train", path=file.name)
        for scheme, name in {"set_bpe": "Set-BPE", "bpe": "flat BPE"}.items() if options.many_cells else ():
            yield row(f"Train {name}, ten times the steps", "actions", path=options.many_cells, scheme=scheme)
    if group == "pieces":
        for repeated, name in ((False, "split=None"), (True, "one letter repeated")):
            for what in ("train", "encode"):
                for size in (1, 10):
                    arguments = {"path": path, "n_bytes": size * 10**6, "what": what, "repeated": repeated}
                    yield row(f"{what.title()} {size} MB, {name}", "one_piece", **arguments)
    if group == "start":
        yield row("import workbench", "start", merge=False)
        yield row("Import to first merge, warm", "start", merge=True)
        yield row("Import to first merge, cold", "start", cold=True, merge=True)
    if group == "panel":
        gestures = [
            ("Train", "step"),
            ("Train", "scrub"),
            ("Coverage", "scrub"),
            ("Merge tree", "search"),
            ("Merge tree", "click"),
        ]
        for title, gesture in gestures:
            yield row(f"Panel, {title}: {gesture}", "panel", path=path, title=title, gesture=gesture)


def measure(command, cold):
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | ({"NUMBA_CACHE_DIR": cache} if cold else {})
        )
    if done.returncode:
        sys.exit(done.stderr)
    result = json.loads(done.stdout.splitlines()[-1])
    return measure(command, cold) if "Compiling for this machine" in done.stderr and not cold else result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", help="a UTF-8 text file")
    parser.add_argument("--cells", help="int [episodes, 200, 7] as .npy, with the bins 17, 17, 17, 41, 41, 41, 2")
    parser.add_argument("--many-cells", help="ten times as many")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table = [row("Train: gigabpe (Y)", "train_gigabpe", PEERS, path=options.corpus)]
        table += [each for group in options.only for each in rows(group, options, scratch)]
        rounds = [[measure(command, cold) for _, command, cold in table] for _ in range(options.repeats)]
    print("| Work | Median | In Y | Peak MB | Result |\n|---|--:|--:|--:|---|")
    yardstick = statistics.median(results[0]["seconds"] for results in rounds)
    for (name, *_), results in zip(table, zip(*rounds, strict=True), strict=True):
        seconds, peak = (
            statistics.median(each["seconds"] for each in results),
            max(each["megabytes"] for each in results),
        )
        time = (
            f"{seconds:.2f} s"
            if seconds >= 0.2
            else f"{seconds * 1e3:.0f} ms"
            if seconds >= 1e-3
            else f"{seconds * 1e6:.1f} µs"
        )
        ratio = f"{seconds / yardstick:.2f}" * (seconds >= 0.2)
        print(f"| {name} | {time} | {ratio} | {peak:.0f} | {results[0]['check'] or ''} |")


if __name__ == "__main__":
    main()
