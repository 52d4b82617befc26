"""How the commands print tables, tokens and what they saved. Control characters in users' text are spelled out."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

import workbench
from workbench.support.visible import visible

if TYPE_CHECKING:
    import pandas as pd

    from workbench import BPETokenizer, TextCorpus, Tokenizer


def save(tokenizer: "Tokenizer", out: str, format: str | None) -> None:
    """Save a tokenizer, export it too if a format is named, and say where the files are."""
    from workbench.core.tokenizer import saved_files
    from workbench.core.tokenizer_folder import write_tokenizer

    saved = write_tokenizer(Path(out), *saved_files(tokenizer), exports_follow=bool(format))
    click.echo(f"Saved {tokenizer.vocab_size:,} tokens to {saved}")
    if format:
        # A processor that is exported again holds and clips as it did.
        stored_choices = getattr(tokenizer, "export_options", {}) if format == "processor" else {}
        click.echo(f"Exported {tokenizer.export(out, format, **stored_choices)}")


def print_quantizers(tokenizer: "Tokenizer", *, err: bool = False) -> None:
    """Print the quantizer of one robot's tokenizer, or each robot's under its name. Text has none."""
    if isinstance(tokenizer, workbench.ActionTokenizer):
        click.echo(tokenizer.quantizer, err=err)
    if isinstance(tokenizer, workbench.SharedTokenizer):
        for robot in tokenizer.robots:
            click.echo(f"{spaced([robot])}: {tokenizer.for_robot(robot).quantizer}", err=err)


def print_changes(heading: str, old: "BPETokenizer", new: "BPETokenizer", corpus: "TextCorpus") -> None:
    """Print how much of a corpus the new tokenizer encodes otherwise than the old one, with examples."""
    changes = workbench.analysis.retokenization(old, new, corpus)
    click.echo(f"{heading}\n  {changes}")
    for before, after in changes.examples.itertuples(index=False):
        click.echo(f"  {spaced(before)}  →  {spaced(after)}")


def print_table(table: "pd.DataFrame") -> None:
    """Print a table with its row names, and with its column names if there are several."""
    heading = [["", *table.columns]] if len(table.columns) > 1 else []
    print_rows([*heading, *table.itertuples()])


def print_rows(rows: Iterable[Sequence[str]]) -> None:
    """Print rows in columns. The last is not padded, so it may be of any length."""
    cells = [[spaced(cell.split(" ")) for cell in row] for row in rows]  # Only their spaces stay as they are.
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        click.echo("  " + "  ".join(padded).rstrip())


def spaced(tokens: Iterable[str]) -> str:
    """Join tokens with spaces. A space within a token shows as ␣."""
    return " ".join(visible(token, len(token)) for token in tokens)
