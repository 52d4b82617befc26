"""unitoken's `vocab.NAME[unit].json` and `merges.NAME[unit].txt`, in its own spelling of tokens or in GPT-2's."""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from workbench.core.merges import ADMIT, Row, as_rules
from workbench.files.definitions import json_bytes, read_json
from workbench.support.arrays import Array
from workbench.text.definition import Definition
from workbench.text.formats import bare, gpt2
from workbench.text.formats.folders import FileKind, find_files, first_lines, head_of, is_token_table, lines_match
from workbench.text.formats.format import Format, Supplied
from workbench.text.pipeline import gpt2_alphabet

# unitoken writes white space beyond ASCII as it is, but its reader then splits the line there.
_TO_ESCAPE = re.compile(r"[\x00-\x20\x7f␣{}\udc80-\udcff]|\s")
_ESCAPE = re.compile(r"\{([ux])([0-9a-fA-F]{2,6})\}|␣")
_STRAY = 0xDC00  # Python decodes a stray byte as this code point plus the byte
_UNKNOWN_STEM = "NAME[u8]"


def _looks_like_merges(head: bytes) -> bool:
    return lines_match(r"[^ ]+ [^ ]+ => [0-9]+", first_lines(head))


def _is_companion(path: Path) -> bool:
    if _stem(path):  # its merges need no counts, and then look like GPT-2's
        return True
    head = head_of(path)
    merges, _ = _file_kinds(_UNKNOWN_STEM)
    is_spelled = b'"{u0000}"' in head or gpt2.is_byte_level(head)
    return is_token_table(head) and merges.lies_beside(path, needs_like_name=not is_spelled)


def _stem(path: Path) -> str | None:
    """Return the `NAME[unit]` of a file that has a usual name."""
    return path.stem.split(".", 1)[1] if FORMAT.is_usual_name(path.name) else None


def _file_kinds(stem: str) -> tuple[FileKind, FileKind]:
    return (
        FileKind(f"merges.{stem}.txt", "the merges", _looks_like_merges),
        FileKind(f"vocab.{stem}.json", "the tokens' ids", is_token_table),
    )


def _read(path: Path, supplied: Supplied) -> Definition:
    stem = _stem(path)
    merges_path, table_path = find_files(path, _file_kinds(stem or _UNKNOWN_STEM))
    table = read_json(table_path)
    unspell = _unspell if "␣" in table or "{u0000}" in table else gpt2_alphabet.unspell
    tokens = bare.read_tokens(table_path, table.items(), unspell)
    lines = bare.read_lines(merges_path, r"([^ ]+) ([^ ]+)(?: => ([0-9]+))?", "`left right => count`")
    rules = bare.read_rules(merges_path, lines, tokens, unspell)
    steps = _with_admissions(tokens, rules, supplied.special_texts)
    admits_characters = stem.lower().endswith("[char]") if stem else len(steps) > len(rules)
    if admits_characters:
        return bare.definition_of(tokens, steps, supplied, "char")
    return bare.definition_of(tokens, rules, supplied)


def _with_admissions(tokens: Mapping[int, bytes], rules: Array, special_texts: set[str]) -> Array:
    """Insert a step for each character that no merge makes. It was admitted just before the first later id was used."""
    made = set(rules["id"].tolist())
    waiting = deque[Row]()
    for id, token in sorted(tokens.items()):
        text = token.decode(errors="surrogateescape")
        if len(token) > 1 and len(text) == 1 and text not in special_texts and id not in made:
            waiting.append((ADMIT, ord(text), 0, 0, id))
    if not waiting:
        return rules
    steps = []
    for rule in rules.tolist():
        left, right, _, _, id = rule
        while waiting and waiting[0][4] <= max(left, right, id):
            steps.append(waiting.popleft())
        steps.append(rule)
    return as_rules([*steps, *waiting])


def _write(spell: bare.Spell, definition: Definition, name: str) -> dict[str, bytes]:
    unit = "char" if definition.unit == "char" and spell is _spell else "u8"  # GPT-2's spelling is only for bytes
    merges, table = _file_kinds(f"{name}[{unit}]")
    lines = (f"{left} {right} => {count}\n" for left, right, count in bare.spelled_merges(definition.vocabulary, spell))
    return {
        merges.usual_name: "".join(lines).encode(),
        table.usual_name: json_bytes(bare.spelled_tokens(definition.vocabulary, spell)),
    }


def _spell(token: bytes) -> str:
    def escape(match: re.Match[str]) -> str:
        if match[0] == " ":
            return "␣"
        code = ord(match[0])
        if 0x80 <= code - _STRAY <= 0xFF:
            return f"{{x{code - _STRAY:02x}}}"
        return f"{{u{code:04x}}}"

    return _TO_ESCAPE.sub(escape, token.decode(errors="surrogateescape"))


def _unspell(text: str) -> bytes:
    def unescape(match: re.Match[str]) -> str:
        if match[0] == "␣":
            return " "
        code = int(match[2], 16)
        is_stray = match[1] == "x" and code >= 0x80
        return chr(_STRAY + code) if is_stray else chr(code)

    return _ESCAPE.sub(unescape, text).encode(errors="surrogateescape")


FORMAT = Format(
    name="uni",
    usual_names=(r"merges\..*\[(u8|char)\]\.txt", r"vocab\..*\[(u8|char)\]\.json"),
    looks_like=_looks_like_merges,
    is_companion=_is_companion,
    read=_read,
    check=bare.check_merges,
    write=partial(_write, _spell),
    caveats=bare.caveats,
    takes_name=True,
)
GPT2_FORMAT = replace(FORMAT, name="uni-gpt2", write=partial(_write, gpt2_alphabet.spell))
