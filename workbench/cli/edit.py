"""`bpe-workbench edit`, which changes or converts a tokenizer."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

import workbench
from workbench.cli.flags import FORMAT_FLAG, OUT_FLAG, UNGROUPED_READING, check_format, either, option_flags, size
from workbench.cli.printing import print_changes, print_table, save
from workbench.files.finding import expanded
from workbench.options import CONFIG, OPENING, Option, join_special_tokens, parse_keywords
from workbench.options.syntax import NONE, TOKEN_IDS, TOKENS, parse_token
from workbench.support.messages import InputError, Setting

if TYPE_CHECKING:
    from workbench import Tokenizer

_ADDING = (
    Option("add_special_token", TOKENS, "Add this special token."),
    Option("add_special_token_id", TOKEN_IDS, "Add this special token at the id that you state."),
)
_NEW_IDS_FILE = "new_ids.json"


@click.command(params=[OUT_FLAG, FORMAT_FLAG, *option_flags([*OPENING, *_ADDING, *CONFIG, *UNGROUPED_READING])])
@click.argument("source", metavar="TOKENIZER")
@click.argument("corpus", nargs=-1)
@click.option(
    "--prune-to", "vocab_size", type=size, metavar="SIZE", help="Keep this many tokens: those that save most on CORPUS."
)
@click.option("--keep", multiple=True, metavar="TOKEN", help="With --prune-to: a token's text, or id:123, that stays.")
@click.option("--robot", metavar="NAME", help="Take this robot's tokenizer from a vocabulary that several share.")
def edit(
    source: str,
    corpus: tuple[str, ...],
    out: str,
    format: str | None,
    vocab_size: int | None,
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
    from workbench.analysis.encodings import settings_table

    reading = parse_keywords(UNGROUPED_READING, flags)
    _check_pruning(vocab_size, corpus, keep, reading)
    config = _config(flags)
    adding = parse_keywords(_ADDING, flags)
    opened = _for_robot(workbench.load_tokenizer(source, **parse_keywords(OPENING, flags)), robot, format)
    if not (adding or config or corpus):
        _check_format(opened, format)
        save(opened, out, format)
        return
    if not isinstance(opened, workbench.BPETokenizer):
        raise ValueError(f"{source} is a {opened.scheme} tokenizer, and only BPE of text can be edited")

    tokenizer = opened
    if adding:
        added = join_special_tokens(adding.get("add_special_token", []), adding.get("add_special_token_id", {}))
        tokenizer = tokenizer.with_special_tokens(added)
    if config:
        tokenizer = tokenizer.with_config(**config)
    _check_format(tokenizer, format)
    data = None
    if vocab_size is None:
        save(tokenizer, out, format)
    else:
        data = workbench.load_text(list(corpus), **reading)
        tokenizer, new_ids = tokenizer.prune(data, vocab_size, keep=map(parse_token, keep))
        save(tokenizer, out, format)
        _write_new_ids(new_ids, tokenizer, out)
    print_table(settings_table({"Before": opened, "After": tokenizer}))
    if data is not None:
        print_changes("On the corpus:", opened, tokenizer, data)


def _check_pruning(size: int | None, corpus: Sequence[str], keep: Sequence[str], reading: Mapping[str, object]) -> None:
    if size is not None and not corpus:
        raise ValueError("--prune-to needs text to judge the tokens on; give a CORPUS after the TOKENIZER")
    if size is None and (corpus or keep or reading):
        needless = "CORPUS" if corpus else "--keep" if keep else Setting(next(iter(reading)))
        raise InputError(needless, " is only for pruning; give --prune-to, or extend with `train --base`")


def _for_robot(tokenizer: "Tokenizer", robot: str | None, format: str | None) -> "Tokenizer":
    if not isinstance(tokenizer, workbench.SharedTokenizer):
        if robot is not None:
            raise ValueError("--robot is for a vocabulary that several robots share, and this is not one")
        return tokenizer
    if robot is None and format is not None:
        raise ValueError(f"an export holds one robot's tokenizer; give --robot {either(tokenizer.robots)}")
    return tokenizer if robot is None else tokenizer.for_robot(robot)


def _config(flags: Mapping[str, object]) -> dict[str, Any]:
    """Return the keywords of `with_config`. `none` removes a setting, and a chat template is read from its file."""
    from workbench.files.definitions import read_text

    removed = {option.name: None for option in CONFIG if flags[option.name] == NONE}
    config = parse_keywords(CONFIG, {**flags, **removed})
    if "chat_template" in config:
        path = expanded(config["chat_template"])
        config["chat_template"] = read_text(path)
        if not config["chat_template"].strip():
            raise ValueError(f"{path} is empty; to remove the template, give --chat-template {NONE}")
    return config | removed


def _check_format(tokenizer: "Tokenizer", format: str | None) -> None:
    if format == "processor" and isinstance(tokenizer, workbench.ActionTokenizer):
        from workbench.actions.processor_folder import check_needs_no_start

        check_needs_no_start(tokenizer.quantizer)
    if format is not None:
        check_format(format, tokenizer.export_formats, "this tokenizer")


def _write_new_ids(new_ids: Mapping[int, int], tokenizer: "Tokenizer", out: str) -> None:
    from workbench.core.tokenizer import saved_files
    from workbench.core.tokenizer_folder import without_settings, write_tokenizer

    content = json.dumps(dict(sorted(new_ids.items())))
    _, identity = saved_files(tokenizer)
    path = write_tokenizer(expanded(out), {_NEW_IDS_FILE: content.encode()}, without_settings(identity))
    click.echo(f"Wrote the new id of each old one to {path}")
