"""`bpe-workbench encode`, which writes a corpus as one file of ids."""

from pathlib import Path

import click

import workbench
from workbench.cli.flags import UNGROUPED_READING, option_flags
from workbench.files.saving import check_writable
from workbench.options import OPENING, parse_keywords
from workbench.options.syntax import framing_id
from workbench.parameters import cluster


@click.command(params=option_flags([*OPENING, *UNGROUPED_READING]))
@click.argument("source", metavar="TOKENIZER")
@click.argument("corpus", nargs=-1, required=True)
@click.option("--out", required=True, type=click.Path(dir_okay=False), metavar="FILE", help="The file of ids to write.")
@click.option("--prefix", metavar="TOKEN", help="Put this before each document: bos, eos, a token's text, or an id.")
@click.option("--separator", metavar="TOKEN", help="Put this after each document, named in the same way.")
@click.option(
    "--special/--no-special",
    default=None,
    help="Whether special tokens in the text are read as such.  [default: all but those two]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Encode shards on this Dask cluster.")
def encode(
    source: str,
    corpus: tuple[str, ...],
    out: str,
    prefix: str | None,
    separator: str | None,
    special: bool | None,
    scheduler: str | None,
    **flags: object,
) -> None:
    """Encode a corpus to one flat file of little-endian ids: uint16 if they fit, and else uint32.

    Beside train.bin, train.offsets.npy has where each document starts, in ids, and then their total.

    \b
    Examples:
      bpe-workbench encode tokenizer/ books/ --out train.bin
      bpe-workbench encode openai-community/gpt2 'shards/*.jsonl.zst' --separator eos --out train.bin
    """
    from workbench.analysis.inputs import is_text
    from workbench.text.token_files import describe_ids

    check_writable(Path(out).parent, [Path(out).name])
    tokenizer = workbench.load_tokenizer(source, **parse_keywords(OPENING, flags))
    if not is_text(tokenizer):
        raise ValueError(f"{source} encodes actions, and only text is encoded to a file")
    before = None if prefix is None else framing_id("prefix", tokenizer, prefix)
    after = None if separator is None else framing_id("separator", tokenizer, separator)
    data = workbench.load_text(list(corpus), **parse_keywords(UNGROUPED_READING, flags))
    click.echo(f"Encoding {repr(data)[1:-1]}", err=True)
    with cluster(scheduler) as executor:
        path = tokenizer.encode_to_file(data, out, prefix=before, separator=after, special=special, executor=executor)
    click.echo(describe_ids(path))
