"""Time the public calls on a small and a large input, and print a Markdown table with the slowest first.

    .venv/bin/python tests/benchmarks/calls.py CORPUS.txt RECORDING [--only WORD ...]

The small text is a 300th of the corpus. The large recording is the given one a hundred times over, with noise.
Each call gets a tokenizer that has done nothing yet. These are single runs, after one that compiles.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import workbench as wb
from run import duration

TEXT = """
wb.load_text(path).summary()
wb.load_text(path, lines=True).summary()
wb.TextCorpus(lines).summary()
wb.TextCorpus(documents).hold_out()[0].summary()
wb.TextCorpus(lines).hold_out()[0].summary()
wb.TextCorpus(documents).deduplicated().summary()
wb.TextCorpus(lines).deduplicated().summary()
wb.TextCorpus(documents).deduplicated(lines=True).summary()
wb.count_pieces(documents)
wb.count_pieces(lines)
wb.PieceCounts.load(counts.save(out / "counts") or out / "counts")
wb.TextTrainer(documents).train(size)
wb.TextTrainer(lines).train(size)
wb.TextTrainer(documents, base=tokenizer).train(size + 1000)
wb.resume(saved, documents).step()
wb.LongestMatchTrainer(documents).train(size)
longest_run.rewind(longest_run.n_merges - 1).step()
longest.encode_batch(documents)
tokenizer.encode(text)
tokenizer.encode_batch(documents)
tokenizer.encode_batch(lines)
tokenizer.encode_batch(documents, dropout=0.1)
tokenizer.encode_to_file(documents, out / "ids.bin")
tokenizer.encode_to_file(lines, out / "ids.bin")
tokenizer.batch(lines[: len(lines) // 8], 64, pad_id=0)
tokenizer.tokenize(text[: len(text) // 30])
tokenizer.decode(ids)
tokenizer.prune(documents, size // 2)
tokenizer.truncate(100).encode("a")
tokenizer.with_tokens(["BRCA1"]).encode("a")
tokenizer.without_tokens([size - 1]).encode("a")
tokenizer.with_special_tokens(["<s>"]).encode("a")
tokenizer.transfer_embeddings(np.zeros((size // 2, 512)), tokenizer.truncate(size // 2 - 256))
tokenizer.merges, tokenizer.vocab
tokenizer.save_pretrained(out / "saved")
tokenizer.export(out / "exported", "huggingface")
tokenizer.export(out / "exported", "tiktoken")
wb.load_tokenizer(saved).encode("a")
analysis.bits_per_byte(tokenizer, documents[1:], documents[:1])
analysis.by_group(tokenizer, groups)
analysis.check(tokenizer, documents)
analysis.compare({"a": tokenizer, "b": tokenizer.truncate(500)}, documents)
analysis.compression(tokenizer, documents)
analysis.compression_by_group(tokenizer, groups)
analysis.coverage(tokenizer, documents)
analysis.descendants(tokenizer, 256)
analysis.dropout_costs(tokenizer, documents)
analysis.examples(tokenizer, size - 1, documents)
analysis.findings(tokenizer, documents)
analysis.merge_tree(tokenizer, [size - 1])
analysis.overlap({"a": tokenizer, "b": tokenizer.truncate(500)})
analysis.replay(tokenizer, text[:300])
analysis.retokenization(tokenizer.truncate(size // 2), tokenizer, documents)
analysis.side_by_side({"a": tokenizer}, text[:300])
analysis.stages(tokenizer, text[:300])
analysis.summary(tokenizer, documents)
analysis.sweep(documents, {"split": ["gpt2", "o200k"]}, vocab_size=size)
analysis.transitions(documents[1:], documents[:1], vocab_size=size)
analysis.vocabulary(tokenizer, documents)
plots.by_group(tokenizer, groups)
plots.compression(tokenizer, documents)
plots.coverage(tokenizer, documents)
plots.forest(tokenizer, text[:300])
plots.rank_frequency(tokenizer, documents)
plots.token_lengths(tokenizer, documents)
command(f"train {path} --vocab-size {size} --out {out}/trained")
command(f"show {saved} --text Hello")
command(f"check {saved} {path}")
command(f"edit {saved} --format huggingface --out {out}/edited")
command(f"encode {saved} {path} --out {out}/ids.bin")
command(f"report {path} --vocab-size {size} --out {out}/report")
"""
ACTIONS = """
wb.load_actions(list(episodes)).summary()
episodes.hold_out()
episodes.resampled(10)
wb.Quantizer.fit(episodes)
wb.FastQuantizer.fit(episodes)
wb.TubeQuantizer.fit(episodes)
analysis.rate_distortion(episodes)
"""
EACH_SCHEME = """
wb.make_trainer(episodes, scheme, horizon=30).train(2048)
run.rewind(run.n_merges - 1).step()
tokenizer.encode_batch(chunks, starts)
list(map(tokenizer.encode, chunks, starts))
tokenizer.decode_batch(streams, starts)
list(map(tokenizer.decode, streams, starts))
[tokenizer.decode_prefix(stream[:5], start) for stream, start in zip(streams, starts)]
[tokenizer.next_token_mask(stream[:5]) for stream in streams]
list(map(tokenizer.is_valid, streams))
tokenizer.save_pretrained(out / "saved")
wb.load_tokenizer(saved).encode(chunks[0], starts[0])
analysis.chunk_costs(tokenizer, episodes)
analysis.compression(tokenizer, episodes)
analysis.errors(tokenizer, episodes)
analysis.findings(tokenizer, episodes)
analysis.motion(tokenizer, 2000, episodes)
analysis.summary(tokenizer, episodes)
plots.reconstruction(tokenizer, episodes[0])
plots.streaming(tokenizer, episodes[0])
plots.tiling(tokenizer, episodes[0])
"""


def command(line):
    start = [sys.executable, "-c", "from workbench.cli import main; main()"]
    done = subprocess.run([*start, *shlex.split(line)], capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr  # A check that fails has done its work.


def text_inputs(text, size, out):
    path = out / "text.txt"
    path.write_text(text, "utf-8")
    documents = [text[at : at + 65_536] for at in range(0, len(text), 65_536)]
    tokenizer = wb.TextTrainer(documents).train(size).tokenizer()
    longest_run = wb.LongestMatchTrainer(documents).train(size)
    return {
        "text": text,
        "size": size,
        "path": path,
        "documents": documents,
        "lines": text.splitlines(keepends=True),
        "groups": wb.TextCorpus({f"group {number}": documents[number::4] for number in range(4)}),
        "counts": wb.count_pieces(documents),
        "ids": np.concatenate(tokenizer.encode_batch(documents)),
        "saved": tokenizer.save_pretrained(out / "text").parent,
        "longest_run": longest_run,
        "longest": longest_run.tokenizer(),
    }


def scheme_inputs(episodes, scheme, out):
    run = wb.make_trainer(episodes, scheme, horizon=30).train(2048)
    tokenizer = run.tokenizer()
    chunks, starts, _ = map(np.array, zip(*episodes.chunks(tokenizer.quantizer.horizon), strict=True))
    given = {"episodes": episodes, "scheme": scheme, "run": run, "chunks": chunks, "starts": starts}
    saved = tokenizer.save_pretrained(out / scheme).parent
    return given | {"streams": tokenizer.encode_batch(chunks, starts), "saved": saved}


def timed(call, given):
    names = {"wb": wb, "np": np, "analysis": wb.analysis, "plots": wb.plots, "command": command, **given}
    if "saved" in given:
        names["tokenizer"] = wb.load_tokenizer(given["saved"])
    started = time.perf_counter()
    eval(call, names)
    return time.perf_counter() - started


def measure(calls, only, small, large, prefix=""):
    """Yield the large time, the small time and the title of each call. `small` and `large` make the inputs."""
    calls = [call for call in calls.strip().splitlines() if any(word in prefix + call for word in only)]
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        inputs = [make(Path(out)) | {"out": Path(out)} for make, out in [(small, first), (large, second)] if calls]
        for call in calls:
            timed(call, inputs[0])
            yield timed(call, inputs[1]), timed(call, inputs[0]), f"{prefix}`{call}`"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a UTF-8 text file")
    parser.add_argument("recording", help="anything that load_actions reads")
    parser.add_argument("--only", nargs="+", default=[""], help="time the calls that have one of these words")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    text = options.corpus.read_text("utf-8")
    few = wb.load_actions(options.recording)
    noise = np.random.default_rng(0)
    noisy = [episode + noise.normal(0, 0.002, episode.shape) * episode.std(0) for episode in list(few) * 100]
    many = wb.load_actions(noisy, fps=few.fps)

    sizes = [partial(text_inputs, text[: len(text) // 300], 2048), partial(text_inputs, text, 32_768)]
    rows = [*measure(TEXT, options.only, *sizes)]
    rows += measure(ACTIONS, options.only, lambda _: {"episodes": few}, lambda _: {"episodes": many})
    for scheme in ("set_bpe", "bpe", "tube", "fast"):
        sizes = [partial(scheme_inputs, episodes, scheme) for episodes in (few, many)]
        rows += measure(EACH_SCHEME, options.only, *sizes, f"{scheme}: ")
    print("| Call | Small | Large |\n|---|--:|--:|")
    for large, small, title in sorted(rows, reverse=True):
        print(f"| {title} | {duration(small)} | {duration(large)} |")


if __name__ == "__main__":
    main()
