"""One measurement per process: `python cases.py CASE JSON-ARGUMENTS` prints seconds, peak memory and a check value.

A peer is imported before its clock starts. Ours pays for Numba's import and for loading its cache on the clock.
"""

import hashlib
import json
import statistics
import sys
import time
from contextlib import contextmanager
from pathlib import Path

VOCAB_SIZE = 32_768
GPT2 = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
SENTENCE = "The quick brown fox jumps over the lazy dog, twice."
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


def documents(path):
    """64 KB each, cut between characters."""
    data, start = Path(path).read_bytes(), 0
    while start < len(data):
        stop = start + 65_536
        while stop < len(data) and data[stop] & 0xC0 == 0x80:
            stop += 1
        yield data[start:stop].decode()
        start = stop


def train(path, imported=False, **settings):
    import workbench as wb

    if imported:
        import workbench.text.bpe.trainer
    with clock():
        tokenizer = wb.TextTrainer(wb.load_text(path), **settings).train(VOCAB_SIZE).tokenizer()
    return digest(tokenizer._rules[["left", "right"]].tolist())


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

    tokenizer, alphabet = Tokenizer(models.BPE()), pre_tokenizers.ByteLevel.alphabet()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    with clock():
        tokenizer.train(
            [path], trainers.BpeTrainer(vocab_size=VOCAB_SIZE, initial_alphabet=alphabet, show_progress=False)
        )


def step(path):
    import workbench as wb

    trainer = wb.TextTrainer(wb.load_text(path))
    median_seconds(trainer.step, VOCAB_SIZE - 256)


def encoder(library, folder):
    """(encode one, encode many), having encoded one word, so that start-up is not timed for any library."""
    if library == "workbench":
        import workbench as wb

        tokenizer = wb.load_tokenizer(f"{folder}/tokenizer.json")
        calls = tokenizer.encode, tokenizer.encode_batch
    elif library == "tokenizers":
        import tokenizers

        tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json").compile()
        calls = (lambda text: tokenizer.encode(text).ids), tokenizer.encode_batch
    elif library == "gigatoken":
        import gigatoken

        tokenizer = gigatoken.Tokenizer(f"{folder}/tokenizer.json")
        calls = tokenizer.encode, tokenizer.encode_batch
    else:
        import tiktoken.load
        from tiktoken_ext.openai_public import r50k_pat_str

        ranks = tiktoken.load.load_tiktoken_bpe(f"{folder}/tokenizer.tiktoken")
        special = {"<|endoftext|>": 50256}
        tokenizer = tiktoken.Encoding("gpt2", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens=special)
        calls = (
            tokenizer.encode if library == "tiktoken" else tokenizer.encode_ordinary,
            tokenizer.encode_ordinary_batch,
        )
    calls[0]("word")
    return calls


def encode_batch(library, folder, path):
    texts, encode = list(documents(path)), encoder(library, folder)[1]
    with clock():
        rows = encode(texts)
    return f"{sum(map(len, rows)):,} ids"


def encode_sentence(library, folder):
    encode = encoder(library, folder)[0]
    median_seconds(lambda: encode(SENTENCE), 20_000)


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
    with clock():
        serializer = (
            (wb.SetBPETrainer if scheme == "set_bpe" else wb.FlatBPETrainer)(cells, bins=bins).train(4096).tokenizer()
        )
    if encode:
        chunks = cells[:, :192].reshape(-1, 16, 7)
        with clock():
            serializer.encode_batch(chunks)
    return digest(serializer.to_dict())


def start(merge):
    with clock():
        import workbench as wb

        if merge:
            wb.TextTrainer(wb.load_sample()).step()


def panel(path, title, gesture):
    """The kernel's side: from the click until the view's first redraw has been sent."""
    sys.path[0] = str(Path(__file__).parents[1])
    import random
    import threading

    from widgets.driver import Driver

    import workbench as wb

    driver = Driver(wb.load_text(path))
    driver.run(VOCAB_SIZE)
    view, drawn, draw, choices = driver.view(title), threading.Event(), driver.context.draw, random.Random(0)
    driver.context.draw = lambda: (draw(), drawn.set())
    gestures = {
        "step": lambda: driver.click("Step", settle=False),
        "scrub": lambda: setattr(driver.toolbar.timeline, "value", choices.randrange(VOCAB_SIZE - 256)),
        "search": lambda: setattr(
            view.search, "value", view.search.value[-1:] + choices.choice("etaoin".replace(view.search.value[-1:], ""))
        ),
        "click": lambda: view.choose(str(choices.randrange(256, VOCAB_SIZE))),
    }
    median_seconds(lambda: (drawn.clear(), gestures[gesture](), drawn.wait()), 41)
    assert not driver.message, driver.message
    driver.panel.close()


if __name__ == "__main__":
    RESULT["check"] = globals()[sys.argv[1]](**json.loads(sys.argv[2]))
    status = Path("/proc/self/status")  # getrusage would count the parent's memory too
    RESULT["megabytes"] = int(status.read_text().split("VmHWM:")[1].split()[0]) / 976.6 if status.exists() else 0
    print(json.dumps(RESULT))
