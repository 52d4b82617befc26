"""unitoken's `vocab.NAME[unit].json` and `merges.NAME[unit].txt`, in its own spelling or GPT-2's."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from workbench.core.artifact import json_bytes, read_json
from workbench.core.merges import ADMIT
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.formats import reading as common
from workbench.text.pipeline import gpt2_alphabet as visible

FILES = (r"merges\..*\[(u8|char)\]\.txt", r"vocab\..*\[(u8|char)\]\.json")

# unitoken writes white space beyond ASCII as it is, but its reader then splits the line there.
_TO_ESCAPE = re.compile(r"[\x00-\x20\x7f␣{}\udc80-\udcff]|\s")
_ESCAPE = re.compile(r"\{([ux])([0-9a-fA-F]{2,6})\}|␣")


def _spell(token: bytes) -> str:
    def escape(match: re.Match[str]) -> str:
        code = ord(match[0])
        return "␣" if code == 32 else f"{{x{code - 0xDC00:02x}}}" if 0xDC80 <= code <= 0xDCFF else f"{{u{code:04x}}}"

    return _TO_ESCAPE.sub(escape, token.decode(errors="surrogateescape"))


def _unspell(text: str) -> bytes:
    def unescape(match: re.Match[str]) -> str:
        code = int(match[2] or "20", 16)
        return chr(code + 0xDC00 * (match[1] == "x" and code >= 0x80))

    return _ESCAPE.sub(unescape, text).encode(errors="surrogateescape")


def write(tokenizer: BPETokenizer, name: str, spell: Callable[[bytes], str] = _spell) -> common.Written:
    stem = f"{name}[{'char' if tokenizer.scheme == 'char' and spell is _spell else 'u8'}]"
    lines = "".join(f"{left} {right} => {count}\n" for left, right, count in common.spelled_merges(tokenizer, spell))
    table = json_bytes(common.full_table(tokenizer, spell))
    return {f"merges.{stem}.txt": lines.encode(), f"vocab.{stem}.json": table}, common.left_out(tokenizer)


def write_gpt2_flavour(tokenizer: BPETokenizer, name: str) -> common.Written:
    common.refuse_characters(tokenizer)
    return write(tokenizer, name, visible.spell)


def _merges(path: Path) -> Iterator[common.SpelledMerge]:
    for place, line in common.numbered_lines(path):
        parts = re.fullmatch(r"([^ ]+) ([^ ]+)(?: => ([0-9]+))?", line.strip(" \t"))
        if not parts:
            raise ValueError(f"{place}: expected `left right => count`, not {line!r:.80}")
        yield place, parts[1], parts[2], int(parts[3] or 0)


def read(path: Path, given: common.Given) -> BPETokenizer:
    stem = path.stem.split(".", 1)[1]
    table = read_json(common.sibling(path, f"vocab.{stem}.json"))
    unspell = _unspell if "␣" in table or "{u0000}" in table else visible.unspell
    tokens = common.token_table(table.items(), unspell)
    rules = common.ranked_rules(tokens, _merges(common.sibling(path, f"merges.{stem}.txt")), unspell)
    if not stem.lower().endswith("[char]"):
        return common.assemble(tokens, rules, given)
    texts = {id: token.decode(errors="surrogateescape") for id, token in tokens.items() if len(token) > 1}
    made = {rule[4] for rule in rules}
    chars = (id for id, text in texts.items() if len(text) == 1 and text not in given.special_tokens)
    waiting = sorted({*chars} - made, reverse=True)
    steps = []
    for rule in [*rules, None]:  # a character was admitted just before the first later id was made
        while waiting and (rule is None or waiting[-1] <= max(rule[0], rule[1], rule[4])):
            steps.append((ADMIT, ord(texts[waiting[-1]]), 0, 0, waiting.pop()))
        steps += [rule] if rule else []
    return common.assemble(tokens, steps, given, scheme="char")
