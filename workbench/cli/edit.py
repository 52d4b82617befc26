"""`bpe-workbench edit`."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

import workbench
from workbench.actions.formats import PROCESSOR
from workbench.cli.early_checks import check_out
from workbench.cli.flags import UNGROUPED_READING, either, flag_of, format_flag, keywords, option_flags, out_flag
from workbench.cli.printing import print_changes, print_table, save
from workbench.files.finding import expanded
from workbench.option_text import NONE, parse_token, special_tokens_from
from workbench.options import CONFIG, OPENING
from workbench.schemes import SCHEMES

if TYPE_CHECKING:
    from workbench import BPETokenizer, Tokenizer

_FORMATS = [format for scheme in SCHEMES.values() for format in scheme.formats]
_NEW_IDS_FILE = "new_ids.json"


@click.command(params=[out_flag(), format_flag(_FORMATS), *option_flags([*OPENING, *CONFIG, *UNGROUPED_READING])])
@click.argument("source", metavar="TOKENIZER")
@click.argument("corpus", nargs=-1)
@click.option("--add-special-token", multiple=True, metavar="TEXT", help="Add this one. Repeat it for each.")
@click.option("--add-special-token-id", multiple=True, metavar="TEXT=ID", help="Add this one at the id that you state.")
@click.option("--prune-to", type=int, metavar="SIZE", help="Keep this many tokens: those that save most on CORPUS.")
@click.option("--keep", multiple=True, metavar="TOKEN", help="With --prune-to: a token's text, or id:123, that stays.")
@click.option("--robot", metavar="NAME", help="Of a vocabulary that several robots share, take this one's tokenizer.")
def edit(
    source: str,
    corpus: tuple[str, ...],
    out: str,
    format: str | None,
    add_special_token: tuple[str, ...],
    add_special_token_id: tuple[str, ...],
    prune_to: int | None,
    keep: tuple[str, ...],
    robot: str | None,
    **flags: object,
) -> None:
    """Open a tokenizer, change it, and save it. With no change, this converts it.

    TOKENIZER is a folder, a file or a name on the hub. Special tokens are added first, then roles and the template
    are set, and then it is pruned. Give `none` to remove a role, the length or the chat template. Pruning renumbers
    the tokens, and writes the new id of each old one to new_ids.json. To extend a tokenizer, use `train --base`.

    \b
    Examples:
      bpe-workbench edit tokenizer.model --format huggingface --out converted
      bpe-workbench edit openai-community/gpt2 --add-special-token '<pad>' --pad '<pad>' --add-eos --out padded
      bpe-workbench edit openai-community/gpt2 books/ --prune-to 16000 --keep ' Ishmael' --out pruned
      bpe-workbench edit shared/ --robot arm --format processor --out arm
    """
    from workbench.analysis.settings import settings_table

    check_out(out)
    _check_pruning(prune_to, corpus, keep, keywords(UNGROUPED_READING, flags))
    config = _config(flags)
    added = special_tokens_from(add_special_token, add_special_token_id)
    opened = _for_robot(workbench.load_tokenizer(source, **keywords(OPENING, flags)), robot, format)
    if not (added or config or corpus):
        _check_format(opened, format)
        save(opened, out, format)
        return
    if not isinstance(opened, workbench.BPETokenizer):
        raise ValueError(f"{source} is a {opened.scheme} tokenizer, and only BPE of text can be edited")

    tokenizer = _configured(opened, added, config)
    _check_format(tokenizer, format)
    data = None
    if prune_to is None:
        save(tokenizer, out, format)
    else:
        data = workbench.load_text(list(corpus), **keywords(UNGROUPED_READING, flags))
        tokenizer, new_ids = tokenizer.prune(data, prune_to, keep=map(parse_token, keep))
        save(tokenizer, out, format)
        _write_new_ids(new_ids, tokenizer, out)
    print_table(settings_table({"Before": opened, "After": tokenizer}))
    if data is not None:
        print_changes("On the corpus:", opened, tokenizer, data)


def _check_pruning(size: int | None, corpus: Sequence[str], keep: Sequence[str], reading: Mapping[str, object]) -> None:
    if size is not None and not corpus:
        raise ValueError("--prune-to needs text to judge the tokens on; give a CORPUS after the TOKENIZER")
    given = ["CORPUS"] if corpus else []
    if keep:
        given.append("--keep")
    given += map(flag_of, reading)
    if size is None and given:
        raise ValueError(f"{given[0]} is only for pruning; give --prune-to, or extend with `train --base`")


def _for_robot(tokenizer: "Tokenizer", robot: str | None, format: str | None) -> "Tokenizer":
    if not isinstance(tokenizer, workbench.SharedTokenizer):
        if robot is not None:
            raise ValueError("--robot is for a vocabulary that several robots share, and this is not one")
        return tokenizer
    if robot is None and format is not None:
        raise ValueError(f"an export holds one robot's tokenizer; give --robot {either(tokenizer.robots)}")
    return tokenizer if robot is None else tokenizer.for_robot(robot)


def _config(flags: Mapping[str, object]) -> dict[str, Any]:
    from workbench.files.definitions import read_text

    removed = {option.name: None for option in CONFIG if flags[option.name] == NONE}
    config = keywords(CONFIG, {**flags, **removed})
    for option in CONFIG:
        if option.kind == "source" and option.name in config:
            path = expanded(config[option.name])
            config[option.name] = read_text(path)
            if not config[option.name].strip():
                raise ValueError(f"{path} is empty; to remove the template, give {flag_of(option.name)} {NONE}")
    return config | removed


def _configured(tokenizer: "BPETokenizer", added: Any, config: Mapping[str, Any]) -> "BPETokenizer":
    from workbench.runs.editing import configured

    if added:
        tokenizer = tokenizer.with_special_tokens(added)
    if config:
        tokenizer = configured(
            tokenizer, config, name_of=lambda option: flag_of(option.name), adding="--add-special-token"
        )
    return tokenizer


def _check_format(tokenizer: "Tokenizer", format: str | None) -> None:
    if format == PROCESSOR.name and isinstance(tokenizer, workbench.ActionTokenizer):
        PROCESSOR.code.check(tokenizer.quantizer)
    if format is not None and format not in tokenizer.export_formats:
        names = tokenizer.export_formats
        remedy = f"choose {either(names)}" if names else "leave out --format"
        raise ValueError(f"the format {format!r} cannot hold this tokenizer; {remedy}")


def _write_new_ids(new_ids: Mapping[int, int], tokenizer: "Tokenizer", out: str) -> None:
    from workbench.core.tokenizer import saved_files
    from workbench.core.tokenizer_folder import without_settings, write_tokenizer

    content = json.dumps(dict(sorted(new_ids.items())))
    _, identity = saved_files(tokenizer)
    path = write_tokenizer(expanded(out), {_NEW_IDS_FILE: content.encode()}, without_settings(identity))
    click.echo(f"Wrote the new id of each old one to {path}")
