"""Measurements of encoding and decoding, for us and each peer. They are run as those of `cases.py` are.

Each library is called as its users call it, except that none adds a BOS. Its start-up is not timed.
"""

import re
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cases import RESULT, clock, documents, main

N_SHORT_TEXTS = 300_000
N_CALLS = 30_000
N_DOCUMENTS_IN_10_MB = 153


class Calls(NamedTuple):
    encode: Callable
    encode_batch: Callable
    decode: Callable


def calls_of(library, folder):
    calls = globals()[f"open_{library}"](folder)
    calls.decode(as_list(calls.encode("word")))
    calls.decode(as_list(calls.encode_batch(["word " * 2000])[0]))
    touch_memory()
    return calls


def touch_memory():
    """A virtual machine hands idle memory to its host, and is slow to get it back. This spares all libraries alike."""
    subprocess.run([sys.executable, "-c", "b'x' * 2**30"], check=True)


def open_workbench(folder):
    import workbench as wb

    tokenizer = wb.load_tokenizer(f"{folder}/tokenizer.json")
    return Calls(tokenizer.encode, tokenizer.encode_batch, tokenizer.decode)


def open_tokenizers(folder):
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json").compile()
    return with_encodings(tokenizer)


def open_gigatoken(folder):
    """It gives an array for one text, one array for a whole batch, and bytes for ids."""
    import gigatoken

    tokenizer = gigatoken.Tokenizer(f"{folder}/tokenizer.json")
    return Calls(tokenizer.encode, tokenizer.encode_batch, tokenizer.decode)


def open_tokie(folder):
    import tokie

    return with_encodings(tokie.Tokenizer.from_json(f"{folder}/tokenizer.json"))


def open_fastokens(folder):
    import fastokens

    return with_encodings(fastokens.Tokenizer.from_file(f"{folder}/tokenizer.json"))


def open_sentencepiece(folder):
    import sentencepiece

    tokenizer = sentencepiece.SentencePieceProcessor(f"{folder}/tokenizer.model")
    return Calls(tokenizer.encode, tokenizer.encode, tokenizer.decode)


def open_tiktoken(folder):
    import tiktoken.load

    ranks = tiktoken.load.load_tiktoken_bpe(f"{folder}/tokenizer.tiktoken")
    pattern = Path(folder, "pattern.txt").read_text("utf-8")
    tokenizer = tiktoken.Encoding("peer", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return Calls(tokenizer.encode_ordinary, tokenizer.encode_ordinary_batch, tokenizer.decode)


def with_encodings(tokenizer):
    """These give an object for each text. A batch's are left as they are, which spares them a list for each."""
    encode = tokenizer.encode
    encode_batch = partial(tokenizer.encode_batch, add_special_tokens=False)
    return Calls(lambda text: encode(text, add_special_tokens=False).ids, encode_batch, tokenizer.decode)


def as_list(ids):
    ids = getattr(ids, "ids", ids)
    return ids.tolist() if hasattr(ids, "tolist") else ids


def count_ids(rows):
    """Of every hundredth text, since some peers are slow to hand out a row."""
    return sum(len(as_list(rows[number])) for number in range(0, len(rows), 100))


def spread_documents(path, n_documents):
    texts = list(documents(path))
    return texts[:: max(len(texts) // n_documents, 1)][:n_documents]


def batch(library, folder, path, n_calls=1):
    texts = list(documents(path))
    encode_batch = calls_of(library, folder).encode_batch
    for _ in range(n_calls - 1):
        encode_batch(texts)
    with clock():
        rows = encode_batch(texts)
    return count_ids(rows)


def short_batch(library, folder, path):
    """Lines from all over the text, cut to 80 characters."""
    lines = [line[:80] for text in spread_documents(path, 1400) for line in text.split("\n") if line.strip()]
    texts = lines[:: max(len(lines) // N_SHORT_TEXTS, 1)][:N_SHORT_TEXTS]
    encode_batch = calls_of(library, folder).encode_batch
    with clock():
        rows = encode_batch(texts)
    return count_ids(rows)


def sentences(library, folder, path, n_calls=1):
    """30,000 different ones. With two calls, each has been met once."""
    pattern = re.compile(r"[A-Z][a-z][^.\n]{30,110}\.")
    found = (sentence for text in spread_documents(path, 1400) for sentence in pattern.findall(text)[:60])
    texts = list(islice(dict.fromkeys(found), N_CALLS))
    encode = calls_of(library, folder).encode
    for _ in range(n_calls):
        with clock():
            for text in texts:
                encode(text)
    RESULT["seconds"] /= len(texts)
    return count_ids(list(map(encode, texts)))


def decode_many(library, folder, path):
    calls = calls_of(library, folder)
    ids = as_list(calls.encode("".join(spread_documents(path, N_DOCUMENTS_IN_10_MB))))
    with clock():
        text = calls.decode(ids) or ""  # tokie gives None where it cannot decode.
    return len(text.encode() if isinstance(text, str) else text)


def decode_one(library, folder, path):
    """The ids of a running text, as a generation loop meets them."""
    calls = calls_of(library, folder)
    text = "".join(text[:1000] for text in spread_documents(path, N_DOCUMENTS_IN_10_MB))
    singles = [[id] for id in as_list(calls.encode(text))[:N_CALLS]]
    decode = calls.decode
    with clock():
        for ids in singles:
            decode(ids)
    RESULT["seconds"] /= len(singles)


if __name__ == "__main__":
    main(globals())
