"""`bpe-workbench train`, and the checks by which it and `report` refuse a mistake before a long run starts."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import workbench
from workbench import parameters
from workbench.cli.flags import check_format, either, training_flags
from workbench.cli.printing import print_changes, print_quantizers, save
from workbench.files.saving import check_writable
from workbench.options import BASE, NEEDS_START
from workbench.parameters import Values
from workbench.schemes import SCHEMES, Scheme, scheme_named, schemes_for

if TYPE_CHECKING:
    from workbench import BPETokenizer, PieceCounts, TextCorpus


@click.command(params=training_flags())
@click.option("--eos", metavar="TEXT", help="byte, char: The special token that ends a text. An export names it so.")
@click.option("--save-counts", metavar="FILE.npz", help="Text: keep the piece counts; give them later as CORPUS.")
def train(eos: str | None, **flags: Any) -> None:
    """Train a tokenizer, and save bpe.json and workbench.json.

    CORPUS is files, folders or globs, a recording, or saved piece counts.

    \b
    Examples:
      bpe-workbench train books/ --vocab-size 32768 --split qwen --eos '<|endoftext|>' --out tokenizer
      bpe-workbench train 'shards/*.parquet' --column text --vocab-size 50000 --format huggingface --out tokenizer
      bpe-workbench train books/ --vocab-size 32768 --superwords-from 26000 --out superwords
      bpe-workbench train languages/ --vocab-size 32768 --balance parallel/ --out balanced
      bpe-workbench train so101/ --scheme set_bpe --max-error 0.5 --vocab-size 4096 --out actions
      bpe-workbench train --robots arm=so101/ humanoid=g1/ --scheme tube --resample 15 --vocab-size 4096 --out shared
      bpe-workbench train hindi/ --base openai-community/gpt2 --vocab-size 52000 --old-corpus english/ --out extended
    """
    stated = flags["special_tokens"] or []
    if eos is not None and eos not in stated:
        flags["special_tokens"] = [*stated, eos]
    scheme, values = checked_run(flags)
    counts_first = "scheduler" in values or "save_counts" in values
    if counts_first:
        _check_counting(scheme, values)

    saved_counts = parameters.load_counts(values) if scheme.domain == "text" else None
    data: Any = parameters.load_data(scheme, values) if saved_counts is None else saved_counts
    reading = parameters.of_stage("reading", values)
    old_corpus = workbench.load_text(values["old_corpus"], **reading) if "old_corpus" in values else None
    parts = {f"{robot}, ": episodes for robot, episodes in data.items()} if "robots" in values else {"": data}
    for label, part in parts.items():
        click.echo(f"Training on {label}{repr(part)[1:-1]}", err=True)
    settings = parameters.training_settings(values, data)
    if counts_first:
        data = _counted(data, values)

    trainer = workbench.make_trainer(data, scheme.name, planned_vocab_size=values["vocab_size"], **settings)
    if scheme.domain == "actions":
        print_quantizers(trainer.tokenizer(), err=True)
    tokenizer: Any = trainer.train(values["vocab_size"]).tokenizer()
    if eos is not None:
        tokenizer = tokenizer.with_config(eos=eos)

    save(tokenizer, values["out"], values.get("format"))
    if old_corpus is not None:
        print_changes("On the old corpus:", values["base"], tokenizer, old_corpus)
    elif "base" in values:
        heading = "On a sample of English prose (--old-corpus names other text):"
        print_changes(heading, values["base"], tokenizer, workbench.load_sample())


def _counted(data: "TextCorpus | PieceCounts", values: Values) -> "PieceCounts | dict[str, PieceCounts]":
    """Count the pieces, on the cluster if there is one. `--save-counts` keeps their sum over all groups."""
    with parameters.cluster(values.get("scheduler")) as executor:
        counts = data if isinstance(data, workbench.PieceCounts) else parameters.count(data, values, executor)
    if "save_counts" in values:
        total = reduce(add, counts.values()) if isinstance(counts, dict) else counts
        total.save(values["save_counts"])
    return counts


def _check_counting(scheme: Scheme, values: Values) -> None:
    if "superwords_from" in values:
        raise ValueError("superwords need running text, not counts; leave out --scheduler and --save-counts")
    if not parameters.trains_from_counts(scheme, values):
        names = [each.name for each in SCHEMES.values() if each.takes_counts]
        raise ValueError(f"--scheduler and --save-counts count pieces, which only a new {either(names)} tokenizer does")
    if "save_counts" in values:
        path = Path(values["save_counts"])
        check_writable(path.parent, [path.name])
        if path.exists() and any(Path(each).exists() and path.samefile(each) for each in values["corpus"]):
            raise ValueError(f"--save-counts would write over {path}, which is part of CORPUS; give another name")


def checked_run(flags: Mapping[str, object]) -> tuple[Scheme, dict[str, Any]]:
    """Return a run's scheme and the values of its flags, or raise what would otherwise fail after the work is done.

    The scheme is the one that is named, or else that of the base, or else the default for the data. The base is opened.
    A tokenizer for a processor is trained without a start.
    """
    values = parameters.parse_parameters(flags)
    default = schemes_for("actions" if values.get("sample") == "actions" else "text")[0].name
    if "base" in values:
        base = values["base"] = workbench.load_tokenizer(values["base"])
        _check_base(base, values)
        default = base.scheme
    elif "old_corpus" in values:
        raise ValueError("--old-corpus tells what an extension changes, so it needs --base")
    scheme = scheme_named(values.get("scheme", default))
    parameters.check_data(scheme, values)
    if "format" in values:
        _check_format(values["format"], scheme, values)
        if values["format"] == "processor" and NEEDS_START in scheme.options:
            values["needs_start"] = False
    return scheme, values


def _check_base(base: Any, values: Values) -> None:
    if BASE not in scheme_named(base.scheme).options:
        raise ValueError(f"--base is a {base.scheme} tokenizer, and only BPE of text can be extended")
    for token in values.get("special_tokens", ()):
        if token not in base.special_tokens:
            raise ValueError(
                f"an extension keeps the special tokens of its base; "
                f"add {token!r:.60} before or after, with `bpe-workbench edit --add-special-token`"
            )


def _check_format(format: str, scheme: Scheme, values: Values) -> None:
    if "base" in values:
        check_format(format, _formats_of_extension(values["base"]), "an extension of this tokenizer")
    else:
        check_format(format, scheme.formats, f"the scheme {scheme.name}")
    if format == "processor" and values.get("needs_start"):
        raise ValueError("--format processor is for chunks that stand alone; leave out --needs-start")
    if "robots" in values:
        raise ValueError("an export holds one robot; train first, then use `bpe-workbench edit --robot NAME --format`")


def _formats_of_extension(base: "BPETokenizer") -> Sequence[str]:
    """Return the formats that hold a base's extension whatever the corpus.

    A byte-level format holds a base of characters only for as long as it has met nothing but ASCII.
    """
    if not base.vocabulary.alphabet.is_byte_level:
        return base.export_formats
    return [name for name in base.export_formats if name in scheme_named(base.scheme).formats]
