"""A little of everything that kernels do. Run as a script, it prints the results as JSON."""

import json
import tempfile

import numpy as np

import workbench as wb

SPLITS = ["gpt2", "gpt2-digits", "cl100k", "o200k", "ascii", None]
TEXTS = [
    "The cat's hat, and THEY'LL say it's theirs: 1234567 hats!\r\n\n  Internationalization/localization  \t\n",
    "Größere Straßen, größere Häuser. 中文中文中文，中文。 привет привет 😀😀 e\u0301\u0301 ǅa ٣٣ I'ſ",
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa " * 2,
    " ".join(f"{one}{other}" for one in "abcdefghijklm" for other in "nopqrstuvwxyz"),  # outgrows a new table
    "Internationalization of the hats of the cats, and of the Größere Straßen. " * 2,
]
BROKEN_UTF8 = b"a\xff\xc3(\xe4\xb8 \xed\xa0\x80b \xf4\x90\x80\x80\xe0\x80\x80\xf0\x9f\x98"


def plain(value):
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value


def steered(trainer, n_merges):
    """Train with a ban, a forced merge and a rewind, which between them make every call of an engine."""
    trainer.train(trainer.vocab_size + n_merges // 2)
    banned, forced, *_ = [merge for merge in trainer.candidates(20) if merge.char is None]
    trainer.ban(banned.left, banned.right, banned.offset)
    trainer.force(forced.left, forced.right, forced.offset)
    trainer.train(trainer.vocab_size + n_merges // 2)
    trainer.rewind(trainer.n_merges - 2)
    trainer.step()
    return trainer.tokenizer()


def saved_files(tokenizer):
    """These hold the corpus's fingerprint too."""
    with tempfile.TemporaryDirectory() as folder:
        path = tokenizer.save_pretrained(folder)
        return {file.name: file.read_text(encoding="utf-8") for file in path.parent.iterdir()}


def text_results(trainer, n_merges):
    tokenizer = steered(trainer, n_merges)
    ids = [tokenizer.encode(text) for text in TEXTS]
    return {
        "merges": repr(trainer.merges),
        "files": saved_files(tokenizer),
        "ids": plain(ids),
        "batch": plain(tokenizer.encode_batch(TEXTS)),
        "broken": plain(tokenizer.encode(BROKEN_UTF8)),
        "decoded": [tokenizer.decode(each) for each in ids],
    }


def action_results(scheme, **settings):
    steps = np.linspace(0, 6, 48)[:, None]
    episodes = [np.sin(steps * [1, 0.5, 2] + phase).round(1) for phase in range(4)]
    trainer = wb.make_trainer(episodes, scheme, horizon=8, **settings)
    tokenizer = steered(trainer, 40)
    start = episodes[0][0]
    chunk = episodes[0][1:9]
    ids = tokenizer.encode(chunk, start)
    return {
        "merges": repr(trainer.merges),
        "files": saved_files(tokenizer),
        "ids": plain(ids),
        "decoded": plain(tokenizer.decode(ids, start)),
        "masks": [plain(tokenizer.next_token_mask(ids[:n], 8)) for n in range(len(ids) + 1)],
    }


def results():
    found = {}
    for split in SPLITS:
        found[f"byte {split}"] = text_results(wb.TextTrainer(TEXTS, split=split), 50)
    found["byte, many rules"] = text_results(wb.TextTrainer(TEXTS, split=None, ties="greatest-bytes"), 220)
    found["char"] = text_results(wb.TextTrainer(TEXTS, unit="char"), 80)
    found["longest_match"] = text_results(wb.LongestMatchTrainer(TEXTS), 50)
    found["set_bpe"] = action_results("set_bpe", max_error=0.1, order=1, spatial_vocab_size=40)
    found["bpe"] = action_results("bpe", max_error=0.1, order=2)
    found["fast"] = action_results("fast")
    return found


if __name__ == "__main__":
    print(json.dumps(results()))
