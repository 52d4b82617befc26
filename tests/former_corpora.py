"""The corpora of the runs in fixtures/former_readings. Neither may change."""

import gzip
import json

WORDS = "river stone light window garden Grüße morning paper quiet yellow market winter".split()


def sentences(n, start=0):
    return [
        " ".join(WORDS[(at * at + 5 * place * at + place) % len(WORDS)] for place in range(7)) + f" {at}."
        for at in range(start, start + n)
    ]


def json_lines(texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


def lines(texts):
    return "".join(text + "\n" for text in texts).encode()


FILES = {
    "parallel/a.txt": lines(sentences(60)),
    "parallel/b.txt": lines(text.upper() for text in sentences(60)),
    "c4/train.00000.json.gz": gzip.compress(json_lines(sentences(100)), compresslevel=0, mtime=0),
    "shards/README.md": lines(sentences(20, 500)),
    "shards/train.jsonl": json_lines(sentences(100)),
    "headless/a.csv": lines(sentences(100)),
    "quotes/a.tsv": lines(["id\ttext", '1\t"open', '2\tclose"', *(f"3\t{text}" for text in sentences(100))]),
    "groups/a.csv": lines(["lang,text", *(f"{'xy'[at % 2]},{text}" for at, text in enumerate(sentences(200)))]),
}

# These runs were trained on `hold_out(0.1)` of each corpus, when every split was what `by_group=False` is now.
READ_ALIKE = {
    "lines": lambda wb: wb.load_text("parallel", lines=True),
    "one_file": lambda wb: wb.load_text("parallel").groups["b.txt"],
    "split_twice": lambda wb: wb.TextCorpus(sentences(100)).hold_out(0.3, seed=2, by_group=False)[0],
    "group": lambda wb: wb.load_text("groups", group_by="lang").groups["y"],
}

# These runs were trained on compressed JSON as plain text, on a README among shards, and without a first row.
MISREAD = {
    "c4": lambda wb: wb.load_text("c4").hold_out(0.1, by_group=False)[0],
    "readme": lambda wb: wb.load_text("shards").hold_out(0.1, by_group=False)[0],
    "headless": lambda wb: wb.load_text("headless"),
}


def write_files(folder):
    for name, content in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
