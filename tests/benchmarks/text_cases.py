"""Measurements of real models and of the variants of BPE. They are run as those of `cases.py` are."""

import json
from pathlib import Path

from cases import VOCAB_SIZE, clock, documents, main, median_seconds

TRANSITION = 26_000


def with_pattern(path, pattern, what):
    """The pattern is compiled on the clock."""
    import regex

    import workbench as wb

    wb.TextTrainer(["warm up"]).train(258).tokenizer().encode_batch(["warm"])
    split = pattern if pattern.isalnum() else regex.compile(pattern)
    with clock():
        counts = wb.count_pieces(wb.load_text(path), split=split)
    if what == "encode":
        tokenizer = wb.TextTrainer(counts).train(VOCAB_SIZE).tokenizer()
        texts = list(documents(path))
        with clock():
            tokenizer.encode_batch(texts)


def go_back(path, what):
    import workbench as wb

    trainer = wb.TextTrainer(wb.load_text(path)).train(VOCAB_SIZE)
    places = iter(range(trainer.n_merges - 100, 0, -100))
    if what == "rewind":
        median_seconds(lambda: trainer.rewind(next(places)).step(), 9)
    else:
        median_seconds(lambda: trainer.candidates(n_merges=next(places)), 9)


def back_and_forth(path=None, folder=None):
    """Take the last step again: of longest match on a text, or of a balanced run with superwords on some languages."""
    import workbench as wb

    if folder:
        languages = wb.load_text(folder)
        trainer = wb.TextTrainer(languages, balance=languages, superwords_from=TRANSITION)
    else:
        trainer = wb.LongestMatchTrainer(wb.load_text(path))
    last = trainer.train(VOCAB_SIZE).n_merges - 1
    median_seconds(lambda: trainer.rewind(last).step(), 9)


def train_large(path, vocab_size, library="workbench", **settings):
    if library == "gigabpe":
        import gigabpe

        with clock():
            gigabpe.train_bpe([path], vocab_size=vocab_size, pretokenizer="bytelevel")
        return None
    from workbench import TextTrainer, load_text

    with clock():
        trainer = TextTrainer(load_text(path), **settings).train(vocab_size)
    return f"{len(trainer.run_history.task.counted.pieces):,} distinct pieces"


def superwords_saving(path):
    import workbench as wb

    texts = list(documents(path))
    training = [text for number, text in enumerate(texts) if number % 20]
    lengths = []
    for transition in (None, TRANSITION):
        with clock():
            trainer = wb.TextTrainer(training, split="o200k", superwords_from=transition).train(VOCAB_SIZE)
        lengths.append(sum(map(len, trainer.tokenizer().encode_batch(texts[::20]))))
    return f"{1 - lengths[1] / lengths[0]:.1%} fewer held-out tokens"


def parity(folder, library):
    """The first 500 lines of each language are the parallel text."""
    paths = sorted(Path(folder).iterdir())
    training = {path.stem: list(filter(None, path.read_text("utf-8").split("\n"))) for path in paths}
    parallel = {name: lines[:500] for name, lines in training.items()}
    if library == "workbench":
        from workbench import TextTrainer

        with clock():
            TextTrainer(training, balance=parallel, ties="huggingface").train(VOCAB_SIZE)
        return
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.ParityBpeTrainer(num_merges=VOCAB_SIZE - 256, initial_alphabet=alphabet, show_progress=False)
    with clock():
        trainer.train_from_iterator(tokenizer, list(map(iter, training.values())), list(map(iter, parallel.values())))


def make_large_model(base, path, folder):
    """As Gemma's: 262,144 tokens, 6,000 of them added, and a merge for every way to split a token."""
    import workbench as wb

    base = wb.load_tokenizer(base)
    with clock():
        tokenizer = wb.TextTrainer(wb.load_text(path), base=base).train(262_144 - 6000).tokenizer()
    file = tokenizer.with_special_tokens([f"<unused{n}>" for n in range(6000)]).export(folder, "huggingface")
    payload = json.loads(file.read_text("utf-8"))
    names = payload["model"]["vocab"]
    splits = ((name[:at], name[at:]) for name in names if not name.startswith("<") for at in range(1, len(name)))
    payload["model"]["merges"] = [pair for pair in splits if pair[0] in names and pair[1] in names]
    file.write_text(json.dumps(payload, indent=2, ensure_ascii=False), "utf-8")


def open_model(folder):
    import workbench as wb

    wb.ByteTokenizer().encode("warm")
    with clock():
        tokenizer = wb.load_tokenizer(folder)
    return f"{tokenizer.vocab_size:,} tokens, {tokenizer.n_merges:,} merges"


def encode_to_file(folder, path, target):
    import workbench as wb

    tokenizer = wb.load_tokenizer(folder)
    with clock():
        tokenizer.encode_to_file(wb.load_text(path), target)


if __name__ == "__main__":
    main(globals())
