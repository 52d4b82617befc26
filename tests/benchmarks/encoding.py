"""Time encoding and decoding beside the peers, and print a Markdown table for each model.

    python3 run.py test && python3 run.py peers
    .venv/bin/python tests/benchmarks/encoding.py CORPUS.txt [--models FILE_OR_NAME ...]

Each figure is a median of runs that have a process each. The ratio is ours over the faster of tokenizers and gigatoken.
"""

import argparse
import statistics
import sys
import tempfile

from run import GPT2, PEERS, duration, exported, measure, row

WORK = {
    "batch": ("`encode_batch`, the first time", "batch", {}),
    "again": ("The same, a second time", "batch", {"n_calls": 2}),
    "short": ("`encode_batch` of 300,000 short texts", "short_batch", {}),
    "sentence": ("`encode` of a new sentence", "sentences", {}),
    "known": ("The same, of one met before", "sentences", {"n_calls": 2}),
    "decode": ("`decode` of 10 MB from a list", "decode_many", {}),
    "id": ("`decode` of one id", "decode_one", {}),
}
YARDSTICKS = ("tokenizers", "gigatoken")
OTHERS = ("tokie", "fastokens")


def print_table(folder, pythons, options):
    print(f"\n| {folder.name} | {' | '.join(pythons)} | Ratio |")
    print("|---|" + "--:|" * (len(pythons) + 1))
    for title, case, arguments in map(WORK.get, options.only):
        given = {"folder": str(folder), "path": options.corpus, **arguments}
        rows = [row(name, f"encoding_cases.{case}", python, library=name, **given) for name, python in pythons.items()]
        rounds = [{each.name: measure(each) for each in rows} for _ in range(options.repeats)]
        results = {name: [by_name[name] for by_name in rounds] for name in pythons}
        seconds = {name: statistics.median(run["seconds"] for run in runs) for name, runs in results.items()}
        cells = [cell(seconds[name], runs[0], results["workbench"][0]) for name, runs in results.items()]
        ratio = seconds["workbench"] / min(seconds[name] for name in YARDSTICKS)
        print(f"| {title} | {' | '.join(cells)} | {ratio:.2f} |", flush=True)


def cell(seconds, result, ours):
    """A star marks a library that gives more or fewer ids, or bytes, than we do."""
    memory = f", {result['megabytes']:.0f} MB" if seconds > 0.25 else ""
    return duration(seconds) + memory + "*" * (result["check"] != ours["check"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", help="a UTF-8 text file")
    parser.add_argument("--models", nargs="+", default=[GPT2], help="files, folders or hub names")
    parser.add_argument("--only", nargs="+", choices=list(WORK), default=list(WORK))
    parser.add_argument("--few", action="store_true", help="time only the two peers that the ratio needs")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for model in options.models:
            folder, own_library = exported(model, scratch)
            pythons = {"workbench": sys.executable} | dict.fromkeys(YARDSTICKS, PEERS)
            if not options.few:
                pythons |= dict.fromkeys(OTHERS, PEERS) | {own_library: sys.executable}
            print_table(folder, pythons, options)


if __name__ == "__main__":
    main()
