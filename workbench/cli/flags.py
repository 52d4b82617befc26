"""The flags of the commands, made from the tables of options and schemes.

A flag has no default of its own, so that the library's holds. Its value stays text, for `parse_keywords` to read.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from workbench.files.saving import check_writable
from workbench.options import GROUP_BY, OLD_CORPUS, OUT, READING, RESAMPLE, ROBOT_SETTING, Option, with_stated_ids
from workbench.options.syntax import COLUMNS, FLAG, INTEGER
from workbench.parameters import scheme_options
from workbench.schemes import SCHEMES, schemes_for
from workbench.support.messages import Setting
from workbench.text.formats import BPE_EXPORTS

UNGROUPED_READING = [option for option in READING["text"] if option != GROUP_BY]
"""The options for reading text in a command to which groups mean nothing."""


def either(words: Sequence[str]) -> str:
    """Join words as in "a, b or c"."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} or {words[-1]}"


def _checked_out(context: click.Context, flag: click.Parameter, folder: str) -> str:
    """Refuse an `--out` that a tokenizer cannot be saved to, before the work is done. Click calls this."""
    if not folder:
        raise ValueError("--out is empty; give a folder, or . for this one")
    check_writable(Path(folder), ["bpe.json", "workbench.json"])
    return folder


OUT_FLAG = click.Option(
    ["--out"], required=True, type=click.Path(file_okay=False), callback=_checked_out, metavar="DIR", help=OUT.help
)
_FORMATS = sorted(set(BPE_EXPORTS).union(*(scheme.formats for scheme in SCHEMES.values())))
FORMAT_FLAG = click.Option(["--format"], metavar="NAME", help=f"Export too: {either(_FORMATS)}.")


def check_format(format: str, formats: Sequence[str], subject: str) -> None:
    """Refuse a `--format` that is none of those that the subject has."""
    if format not in formats:
        remedy = f"choose {either(formats)}" if formats else "leave out --format"
        raise ValueError(f"{subject} has no format {format!r}; {remedy}")


def option_flags(options: Iterable[Option]) -> list[click.Parameter]:
    """Make the flags of some options."""
    return [_flag(option) for option in with_stated_ids(options)]


def training_flags(*, needs_corpus: bool = True) -> list[click.Parameter]:
    """Make the flags that `train` and `report` share: the data, the scheme, and the options of every scheme."""
    by_domain = [f"For {domain}: {either([each.name for each in schemes_for(domain)])}." for domain in READING]
    scheme_help = f"{' '.join(by_domain)}  [default: {schemes_for('text')[0].name}, or that of --base]"
    size_help = "Tokens in all, atoms and special tokens included."
    robots_help = "Actions: one vocabulary for several robots. Each CORPUS is NAME=PATH."
    return [
        click.Argument(["corpus"], nargs=-1, required=needs_corpus, callback=as_list),
        click.Option(["--vocab-size"], type=size, metavar="INTEGER", required=True, help=size_help),
        OUT_FLAG,
        click.Option(["--scheme"], type=click.Choice(list(SCHEMES)), metavar="NAME", help=scheme_help),
        FORMAT_FLAG,
        *(_flag(option, _audience(option)) for option in scheme_options().values()),
        _flag(OLD_CORPUS, "With --base:"),
        click.Option(["--scheduler"], metavar="ADDRESS", help="Count shards, or train a sweep, on this Dask cluster."),
        _flag(RESAMPLE, "Actions:"),
        click.Option(["--robots"], is_flag=True, default=None, help=robots_help),
        _flag(ROBOT_SETTING, "With --robots:"),
    ]


def size(typed: str) -> int:
    """Read a size as any other whole number is read, so that `32,768` is one too. Click calls this."""
    return INTEGER.parse(Setting("size", in_python="it"), str(typed))


def as_list(context: click.Context, flag: click.Parameter, texts: Sequence[str]) -> list[str] | None:
    """Return the texts of a repeated flag as a list, or None if it was not given. Click calls this."""
    return list(texts) or None


def _as_one_text(context: click.Context, flag: click.Parameter, texts: Sequence[str]) -> str | None:
    return ",".join(texts) if texts else None


def _flag(option: Option, audience: str = "") -> click.Option:
    syntax = option.syntax
    word = option.word
    help = _help(option, audience)
    if syntax is FLAG:
        spelling = f"--{word}/--no-{word}" if option.default else f"--{word}"
        return click.Option([spelling, option.name], is_flag=True, default=None, help=help)
    join = as_list if syntax.is_list else _as_one_text if syntax.adds_up else None
    return click.Option(
        [f"--{word}", option.name], multiple=bool(join), callback=join, metavar=syntax.metavar, help=help
    )


def _help(option: Option, audience: str) -> str:
    text = f"{audience} {option.help}".lstrip()
    if option.choices:
        text += f" One of {either(option.choices)}."
    if option.syntax.is_list and option.syntax is not COLUMNS:  # The help of a column says when to repeat it.
        text += " Repeat it for each."
    if option.default:
        text += f"  [default: {option.default}]"
    return text


def _audience(option: Option) -> str:
    """Say which domain or schemes take an option, or nothing if all do."""
    takers = [scheme for scheme in SCHEMES.values() if option.name in scheme_options(scheme)]
    if len(takers) == len(SCHEMES):
        return ""
    domain = takers[0].domain
    if takers == schemes_for(domain):
        return f"{domain.capitalize()}:"
    return ", ".join(scheme.name for scheme in takers) + ":"
