"""`bpe-workbench show`, which prints a tokenizer's stages and settings."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

import workbench
from workbench.cli.flags import option_flags
from workbench.cli.printing import print_quantizers, print_rows, print_table, spaced
from workbench.options import OPENING, SAMPLING, parse_keywords

if TYPE_CHECKING:
    from workbench import Tokenizer


@click.command(params=option_flags([*OPENING, *SAMPLING]))
@click.argument("sources", nargs=-1, required=True, metavar="TOKENIZER...")
@click.option("--text", help="Encode this text, or with - the standard input.")
def show(sources: tuple[str, ...], text: str | None, **flags: object) -> None:
    """Show a tokenizer's settings and stages, and what each stage makes of a text.

    TOKENIZER is a folder, a file or a name on the hub. Several stand side by side.

    \b
    Examples:
      bpe-workbench show HuggingFaceTB/SmolLM2-135M-Instruct --text 'Hello world'
      bpe-workbench show openai-community/gpt2 extended/ --text - < letter.txt
      bpe-workbench show ranks.tiktoken --split o200k --special-token-id '<|end|>=200000'
      bpe-workbench show openai-community/gpt2 --text 'Hello world' --dropout 0.1 --seed 0
    """
    from workbench.analysis.encodings import settings_table

    options = parse_keywords(OPENING, flags)
    sampling = parse_keywords(SAMPLING, flags)
    if sampling and (text is None or "dropout" not in sampling):
        raise ValueError("a draw needs both --text and --dropout")
    tokenizers = _opened(sources, options)
    if text == "-":
        text = sys.stdin.buffer.read().decode("utf-8-sig")
    for source, tokenizer in tokenizers.items():
        if text is not None and tokenizer.domain != "text":
            raise ValueError(f"{source} encodes actions, not text; leave out --text")
    draws = {source: _draw_rows(tokenizer, text or "", sampling) for source, tokenizer in tokenizers.items()}

    for source, tokenizer in tokenizers.items():
        click.echo(f"{source}: {repr(tokenizer)[1:-1].partition(': ')[2]}")
        stages = _stage_rows(tokenizer, text) if tokenizer.domain == "text" else []
        print_rows([*stages, *draws[source], ("exports as", ", ".join(tokenizer.export_formats) or "none")])
        print_quantizers(tokenizer)
    with_settings = {name: each for name, each in tokenizers.items() if isinstance(each, workbench.BPETokenizer)}
    if with_settings:
        click.echo("Settings:")
        print_table(settings_table(with_settings))
    if text is not None and len(tokenizers) > 1:
        _print_side_by_side(tokenizers, text)


def _opened(sources: tuple[str, ...], options: Mapping[str, Any]) -> dict[str, Any]:
    """Open each source. A split and special tokens are for those that state none, and are refused if all do."""
    from workbench.loading import OverruledError

    place = {name: value for name, value in options.items() if name in ("revision", "subfolder")}
    tokenizers = {}
    refusals = []
    for source in sources:
        try:
            tokenizers[source] = workbench.load_tokenizer(source, **options)
        except OverruledError as refusal:
            refusals.append(refusal)
            tokenizers[source] = workbench.load_tokenizer(source, **place)
    if len(refusals) == len(sources):
        raise refusals[0]
    return tokenizers


def _stage_rows(tokenizer: "Tokenizer", text: str | None) -> list[tuple[str, str]]:
    rows = []
    for stage, rule, output in workbench.analysis.stages(tokenizer, text or "").itertuples(index=False):
        rows.append((stage, rule))
        if text is not None and rule != "none":
            rows.append(("", f"→ {spaced(output)}"))
        if text is not None and stage == "merges":
            rows.append(("", f"= {tokenizer.tokenize(text).ids}"))
    return rows


def _draw_rows(tokenizer: "Tokenizer", text: str, sampling: Mapping[str, Any]) -> list[tuple[str, str]]:
    from workbench.analysis.encodings import drawn_tokens

    if not sampling:
        return []
    tokens = drawn_tokens(tokenizer, text, **sampling)
    rule = f"each merge is skipped with the chance {sampling['dropout']:g}"
    return [("dropout", rule), ("", f"→ {spaced(tokens)}"), ("", f"= {tokens.ids}")]


def _print_side_by_side(tokenizers: Mapping[str, "Tokenizer"], text: str) -> None:
    table = workbench.analysis.side_by_side(tokenizers, text)
    rows = []
    for name in tokenizers:
        own = table[table["name"] == name]
        marked = [f"⟦{row.token}⟧" if row.differs else row.token for row in own.itertuples()]
        rows.append((name, f"{len(own):,}", spaced(marked)))
    click.echo("Tokens, with ⟦those that differ⟧:")
    print_rows(rows)
