"""`bpe-workbench check`, which prints a text tokenizer's health, and fails if a check does."""

import sys

import click

import workbench
from workbench.cli.flags import UNGROUPED_READING, option_flags
from workbench.cli.printing import print_rows
from workbench.options import OPENING, parse_keywords
from workbench.support.messages import InputError, Setting


@click.command(params=option_flags([*OPENING, *UNGROUPED_READING]))
@click.argument("source", metavar="TOKENIZER")
@click.argument("corpus", nargs=-1)
def check(source: str, corpus: tuple[str, ...], **flags: object) -> None:
    """Check a text tokenizer before you commit to it. The exit status is 1 if a check fails, and 0 if some only warn.

    TOKENIZER is a folder, a file or a name on the hub. With the CORPUS that it was trained on, this also looks for
    tokens that it memorised from repeated text.

    \b
    Examples:
      bpe-workbench check tokenizer/ books/
      bpe-workbench check HuggingFaceTB/SmolLM2-135M-Instruct
    """
    from workbench.analysis.checks import conclusion
    from workbench.analysis.inputs import is_text

    reading = parse_keywords(UNGROUPED_READING, flags)
    if reading and not corpus:
        raise InputError(Setting(next(iter(reading))), " is for reading a CORPUS, and none is given")
    tokenizer = workbench.load_tokenizer(source, **parse_keywords(OPENING, flags))
    if not is_text(tokenizer):
        raise ValueError(f"{source} encodes actions, and only a tokenizer of text is checked")
    table = workbench.analysis.check(tokenizer, workbench.load_text(list(corpus), **reading) if corpus else None)
    print_rows(
        (row.status if row.status == "pass" else row.status.upper(), row.check, row.detail)
        for row in table.itertuples()
    )
    click.echo(conclusion(table))
    if (table["status"] == "fail").any():
        sys.exit(1)
