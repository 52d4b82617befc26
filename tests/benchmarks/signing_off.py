"""Time the checks against encoding the same corpus: `python tests/benchmarks/signing_off.py CORPUS.txt [MODEL ...]`."""

import pickle
import statistics
import sys
import time
from pathlib import Path

import workbench as wb


def seconds(tokenizer, call):
    """The median of three calls, each on a new copy of the tokenizer, since results are remembered."""
    times = []
    for _ in range(3):
        fresh = pickle.loads(pickle.dumps(tokenizer))
        start = time.perf_counter()
        call(fresh)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(name, tokenizer, documents):
    calls = {
        "encode_batch": lambda each: each.encode_batch(documents),
        "check": lambda each: wb.analysis.check(each, documents),
        "check alone": wb.analysis.check,
        "bits_per_byte": lambda each: wb.analysis.bits_per_byte(each, documents, documents[::20]),
        "deduplicated": lambda _: wb.TextCorpus(documents).deduplicated(),
    }
    print(name, *(f"{what} {seconds(tokenizer, call):.2f} s" for what, call in calls.items()), sep="; ")


if __name__ == "__main__":
    text = Path(sys.argv[1]).read_text("utf-8")
    long_ones = [text[start : start + 65536] for start in range(0, len(text), 65536)]
    trained = wb.TextTrainer(long_ones).train(32768).tokenizer()
    measure("long documents", trained, long_ones)
    measure("a tenth of them", trained, long_ones[::10])
    measure("a document a line", trained, list(filter(None, text.split("\n"))))
    for model in sys.argv[2:]:
        measure(model, wb.load_tokenizer(model), long_ones)
