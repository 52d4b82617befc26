"""Time the workbench and its peers in turn, each run in a process of its own, and print a Markdown table.

    python3 run.py test && python3 run.py peers
    .venv/bin/python tests/benchmarks/run.py CORPUS.txt [--cells CELLS.npy] [--only train actions]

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
from typing import NamedTuple

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("BPE_PEERS", HERE.parents[1] / ".venv-peers")) / "bin" / "python"
GPT2 = "openai-community/gpt2"
UNSEEN_PATTERN = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,2}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)  # cl100k's, with two digits a number
LONG_SECONDS = 0.2  # shorter times are not compared with the yardstick


class Row(NamedTuple):
    name: str
    command: list[str]
    cold: bool  # whether to start with an empty compile cache


def row(name, case, python=sys.executable, cold=False, **arguments):
    """`case` is a function of `cases.py`, or else `file.function`."""
    file, _, function = case.rpartition(".")
    command = [str(python), str(HERE / f"{file or 'cases'}.py"), function, json.dumps(arguments)]
    return Row(name, command, cold)


def train_rows(options, scratch):
    path = options.corpus
    yield row("Train, gpt2 split", "train", path=path)
    yield row("Train, gpt2 split, imports not timed", "train", path=path, imported=True)
    for split in ("cl100k", "o200k"):
        yield row(f"Train, {split} split", "train", path=path, split=split)
    yield row('Train, unit="char"', "train", path=path, unit="char")
    yield row("One step(), median", "step", path=path)


def peer_rows(options, scratch):
    pythons = {"gigatoken": PEERS, "ffbpe": PEERS, "rustbpe": sys.executable, "tokenizers": sys.executable}
    for peer, python in pythons.items():
        yield row(f"Train: {peer}", f"train_{peer}", python, path=options.corpus)


def exported(model, scratch):
    """Write the files that peers read. Return their folder, and the library that the model's makers use."""
    import workbench as wb
    from workbench.text.split.pattern import PATTERNS

    folder = Path(scratch, Path(model).name)
    with warnings.catch_warnings(action="ignore"):
        tokenizer = wb.load_tokenizer(model)
        tokenizer.export(folder, "huggingface")
        library = "sentencepiece" if "sentencepiece" in tokenizer.export_formats else "tiktoken"
        tokenizer.export(folder, library)
    if library == "tiktoken":
        (folder / "pattern.txt").write_text(PATTERNS.get(tokenizer.split) or tokenizer.split.pattern, "utf-8")
    return folder, library


def pattern_rows(options, scratch):
    for what in ("count", "encode"):
        for name, pattern in (("cl100k", "cl100k"), ("an unseen pattern", UNSEEN_PATTERN)):
            arguments = {"path": options.corpus, "pattern": pattern, "what": what}
            yield row(f"{what.title()}, {name}", "text_cases.with_pattern", **arguments)


def rewind_rows(options, scratch):
    yield row("rewind by 100, and step", "text_cases.go_back", path=options.corpus, what="rewind")
    yield row("candidates, 100 steps back", "text_cases.go_back", path=options.corpus, what="candidates")
    yield row("Back and forth, longest match", "text_cases.back_and_forth", path=options.corpus)
    if options.languages:
        yield row("Back and forth, balanced with superwords", "text_cases.back_and_forth", folder=options.languages)


def report_rows(options, scratch):
    """The time is the processor's, for the command and its kernel together."""
    lines = [line for line in Path(options.corpus).read_text("utf-8").split("\n") if len(line) > 200]
    documents = Path(scratch, "documents.jsonl")
    documents.write_text("".join(json.dumps({"text": line}) + "\n" for line in lines[:: len(lines) // 400][:400]))
    yield row("Report on 400 short documents", "report", path=str(documents), scheme="byte")
    if options.recording:
        yield row("Report on the recording", "report", path=options.recording, scheme="set_bpe")


def variant_rows(options, scratch):
    yield row("Train SuperBPE", "text_cases.superwords_saving", path=options.corpus)
    if options.languages:
        for library in ("workbench", "tokenizers"):
            yield row(f"Train for parity: {library}", "text_cases.parity", folder=options.languages, library=library)


def model_rows(options, scratch):
    for model in options.models:
        folder = str(exported(model, scratch)[0])
        yield row(f"Open {Path(model).name}", "text_cases.open_model", folder=f"{folder}/tokenizer.json")
    large = f"{scratch}/large"
    yield row("Extend to 262,144", "text_cases.make_large_model", base=folder, path=options.corpus, folder=large)
    yield row("Open that", "text_cases.open_model", folder=large)
    yield row("encode_batch with that", "encoding_cases.batch", library="workbench", folder=large, path=options.corpus)
    arguments = {"folder": folder, "path": options.corpus, "target": f"{scratch}/ids.bin"}
    yield row("encode_to_file", "text_cases.encode_to_file", **arguments)


def large_rows(options, scratch):
    if options.large:
        for library in ("workbench", "gigabpe"):
            python = PEERS if library == "gigabpe" else sys.executable
            arguments = {"path": options.large, "vocab_size": 131_072, "library": library}
            yield row(f"Train the large text: {library}", "text_cases.train_large", python, **arguments)


def action_rows(options, scratch):
    if options.cells:
        yield row("Train Set-BPE", "actions", path=options.cells, scheme="set_bpe")
        yield row("Train flat BPE", "actions", path=options.cells, scheme="bpe")
        yield row("Encode Set-BPE chunks", "actions", path=options.cells, scheme="set_bpe", encode=True)


def scale_rows(options, scratch):
    text = Path(options.corpus).read_bytes()
    with open(f"{scratch}/tenfold.txt", "wb") as file:
        file.writelines([text] * 10)
    yield row("Train, the text ten times over", "train", path=file.name)
    if options.many_cells:
        yield row("Train Set-BPE, ten times the steps", "actions", path=options.many_cells, scheme="set_bpe")
        yield row("Train flat BPE, ten times the steps", "actions", path=options.many_cells, scheme="bpe")


def piece_rows(options, scratch):
    for repeated, name in ((False, "split=None"), (True, "one letter repeated")):
        for what in ("train", "encode"):
            for size in (1, 10):
                arguments = {"path": options.corpus, "n_bytes": size * 10**6, "what": what, "repeated": repeated}
                yield row(f"{what.title()} {size} MB, {name}", "one_piece", **arguments)


def start_rows(options, scratch):
    yield row("import workbench", "start", merge=False)
    yield row("Import to first merge, warm", "start", merge=True)
    yield row("Import to first merge, cold", "start", cold=True, merge=True)


GROUPS = {
    "train": train_rows,
    "peers": peer_rows,
    "actions": action_rows,
    "patterns": pattern_rows,
    "rewind": rewind_rows,
    "reports": report_rows,
    "variants": variant_rows,
    "models": model_rows,
    "large": large_rows,
    "scale": scale_rows,
    "pieces": piece_rows,
    "start": start_rows,
}


def measure(row):
    """A warm run that had to compile is made again."""
    environment = dict(os.environ)
    with tempfile.TemporaryDirectory() as cache:
        if row.cold:
            environment["NUMBA_CACHE_DIR"] = cache
        done = subprocess.run(row.command, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr)
    if "Compiling for this machine" in done.stderr and not row.cold:
        return measure(row)
    return json.loads(done.stdout.splitlines()[-1])


def duration(seconds):
    if seconds >= LONG_SECONDS:
        return f"{seconds:.2f} s"
    if seconds >= 1e-3:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds * 1e6:.3g} µs"


def print_table(rows, rounds):
    """`rounds` holds a result for each row, for each repeat. The first row is the yardstick."""
    print("| Work | Median | In Y | Peak MB | Result |")
    print("|---|--:|--:|--:|---|")
    yardstick = statistics.median(results[0]["seconds"] for results in rounds)
    results_by_row = zip(*rounds, strict=True)
    for row, results in zip(rows, results_by_row, strict=True):
        seconds = statistics.median(result["seconds"] for result in results)
        peak = max(result["megabytes"] for result in results)
        ratio = f"{seconds / yardstick:.2f}" if seconds >= LONG_SECONDS else ""
        check = results[0]["check"] or ""
        print(f"| {row.name} | {duration(seconds)} | {ratio} | {peak:.0f} | {check} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", help="a UTF-8 text file")
    parser.add_argument("--cells", help="int [episodes, 200, 7] as .npy, with the bins 17, 17, 17, 41, 41, 41, 2")
    parser.add_argument("--many-cells", help="ten times as many")
    parser.add_argument("--models", nargs="+", default=[GPT2], help="to encode with: files, folders or hub names")
    parser.add_argument("--languages", help="a folder with a text file for each language")
    parser.add_argument("--recording", help="anything that load_actions reads, to report on")
    parser.add_argument("--large", help="a gigabyte of text that does not repeat itself")
    parser.add_argument("--only", nargs="+", choices=list(GROUPS), default=list(GROUPS))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row("Train: gigabpe (Y)", "train_gigabpe", PEERS, path=options.corpus)]
        for group in options.only:
            rows += GROUPS[group](options, scratch)
        rounds = [[measure(each) for each in rows] for _ in range(options.repeats)]
    print_table(rows, rounds)


if __name__ == "__main__":
    main()
