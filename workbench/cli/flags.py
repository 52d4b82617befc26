"""The flags of the commands, made from the tables of schemes, options and formats."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from workbench.option_stages import all_options, schemes_with, with_companions
from workbench.option_text import ITSELF, REGEX_PREFIX, as_keywords, parse_list, parse_option
from workbench.options import GROUP_BY, READING, Kind, Option
from workbench.schemes import SCHEMES, schemes_for

_TYPES: dict[Kind, type] = {"integer": int, "number": float}
_METAVARS: dict[Kind, str] = {
    "integer": "INTEGER",
    "tokenizer": "TOKENIZER",
    "token-ids": "TEXT=ID",
    "by-group": "GROUP=N[,...]",
    "balance": "PATH|GROUP=N,...",
    "per-dimension": "A[,B...]",
    "source": "FILE",
}
_ADDING_UP: tuple[Kind, ...] = ("dimensions", "rotations", "thresholds")  # when their flag is repeated
_HINTS: dict[Kind, str] = {
    "per-dimension": "Give one for all dimensions, or one for each.",
    "balance": f"A path is read as CORPUS is, and `{ITSELF}` is CORPUS itself.",
}

UNGROUPED_READING = [option for option in READING["text"] if option != GROUP_BY]
"""For the commands to which groups mean nothing."""


def training_flags(*, needs_corpus: bool = True) -> list[click.Parameter]:
    return [
        click.Argument(["corpus"], nargs=-1, required=needs_corpus),
        click.Option(
            ["--vocab-size"], type=int, required=True, help="Tokens in all, atoms and special tokens included."
        ),
        out_flag(),
        _scheme_flag(),
        format_flag(format for scheme in SCHEMES.values() for format in scheme.formats),
        *(_option_flag(option, _audience(option)) for option in all_options().values()),
        click.Option(
            ["--old-corpus"],
            multiple=True,
            metavar="PATH",
            help="With --base: text that the base was made for, read as CORPUS is, to tell how much of it the "
            "extension re-tokenizes. Repeat it for each.  [default: a sample of English prose]",
        ),
        click.Option(["--scheduler"], metavar="ADDRESS", help="Count shards, or train a sweep, on this Dask cluster."),
        click.Option(
            ["--resample"], type=float, metavar="FPS", help="Actions: bring the recordings to this rate first."
        ),
        click.Option(
            ["--robots"], is_flag=True, help="Actions: one vocabulary for several robots. Each CORPUS is NAME=PATH."
        ),
        click.Option(
            ["--robot-setting"],
            multiple=True,
            metavar="NAME.OPTION=VALUE",
            help="With --robots: one robot's own value, as in arm.max-error=0.5. Repeat it for each.",
        ),
    ]


def option_flags(options: Iterable[Option]) -> list[click.Parameter]:
    """For `keywords` to read."""
    return [_option_flag(option, is_parsed=False) for option in with_companions(options)]


def keywords(options: Iterable[Option], values: Mapping[str, Any]) -> dict[str, Any]:
    """The values of those of these options that were given."""
    given = given_flags(values)
    found = {}
    for option in with_companions(options):
        value = given.get(option.name)
        if isinstance(value, list):
            found[option.name] = parse_list(option, value)
        elif value is not None:
            found[option.name] = parse_option(option, str(value))
    return as_keywords(found)


def out_flag() -> click.Option:
    folder = click.Path(file_okay=False)
    return click.Option(["--out"], required=True, type=folder, metavar="DIR", help="The folder to write to.")


def format_flag(formats: Iterable[str]) -> click.Option:
    return click.Option(["--format"], help=f"Export too: {either(_distinct(formats))}.")


def given_flags(values: Mapping[str, object]) -> dict[str, object]:
    """The flags that were given, as plain data that a notebook can take too."""
    options = all_options()
    given = {}
    for name, value in values.items():
        if value is None or value == ():
            continue
        if isinstance(value, tuple):
            is_bare = len(value) == 1 and name in options and options[name].bare_if_one
            value = value[0] if is_bare else list(value)
        given[name] = value
    return given


def flag_of(name: str) -> str:
    """How a parameter is spelt on the command line."""
    option = all_options().get(name)
    return _spelling(option) if option else "--" + name.replace("_", "-")


def either(words: Sequence[str]) -> str:
    """Such as "a, b or c"."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} or {words[-1]}"


def _scheme_flag() -> click.Option:
    sentences = []
    for domain in READING:
        names = [scheme.name for scheme in schemes_for(domain)]
        sentences.append(f"For {domain}: {either(names)}.")
    return click.Option(
        ["--scheme"],
        type=click.Choice(list(SCHEMES)),
        metavar="NAME",
        help=f"{' '.join(sentences)}  [default: {schemes_for('text')[0].name}, or that of --base]",
    )


def _spelling(option: Option) -> str:
    return option.flag or "--" + option.name.replace("_", "-")


def _option_flag(option: Option, audience: str = "", *, is_parsed: bool = True) -> click.Option:
    """It has no default of its own, so that the library's holds."""
    spellings = [_spelling(option), option.name]
    help = _help(option, audience)
    if option.kind == "flag":
        return click.Option(spellings, is_flag=True, default=None, help=help)
    if option.kind in _ADDING_UP:
        return click.Option(spellings, multiple=True, callback=_joined, help=help)
    return click.Option(
        spellings,
        type=_TYPES.get(option.kind, str) if is_parsed else str,
        multiple=option.is_list,
        metavar=_METAVARS.get(option.kind),
        help=help,
    )


def _joined(context: click.Context, flag: click.Parameter, texts: Sequence[str]) -> str | None:
    return ",".join(texts) if texts else None


def _help(option: Option, audience: str) -> str:
    sentences = [audience, option.help, _hint(option)]
    text = " ".join(sentence for sentence in sentences if sentence)
    if option.default:
        text += f"  [default: {option.default}]"
    return text


def _audience(option: Option) -> str:
    """Who takes the option: a domain or some schemes. Empty if all do."""
    takers = schemes_with(option)
    if len(takers) == len(SCHEMES):
        return ""
    domain = takers[0].domain
    if takers == schemes_for(domain):
        return f"{domain.capitalize()}:"
    return ", ".join(scheme.name for scheme in takers) + ":"


def _hint(option: Option) -> str:
    """How to type a value."""
    choices = list(option.choices)
    if option.kind == "split":
        choices.append(f"{REGEX_PREFIX}PATTERN")
    if option.kind == "normalizer":
        return f"One of {either(choices)}, or several joined by +."
    if choices:
        return f"One of {either(choices)}."
    if option.is_list and not option.bare_if_one:
        return "Repeat it for each."
    return _HINTS.get(option.kind, "")


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
