"""unitoken's `vocab.NAME[unit].json` and `merges.NAME[unit].txt`. It reads GPT-2's spelling of them too."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path

from workbench.core.merges import ADMIT, Row
from workbench.files.definitions import json_bytes, parsing, read_json
from workbench.text.definition import Definition
from workbench.text.formats import gpt2, reading, sniffing, writing
from workbench.text.pipeline import gpt2_alphabet

FILES = (r"merges\..*\[(u8|char)\]\.txt", r"vocab\..*\[(u8|char)\]\.json")

# unitoken writes white space beyond ASCII as it is, but its reader then splits the line there.
_TO_ESCAPE = re.compile(r"[\x00-\x20\x7f␣{}\udc80-\udcff]|\s")
_ESCAPE = re.compile(r"\{([ux])([0-9a-fA-F]{2,6})\}|␣")
_STRAY = 0xDC00  # Python decodes a stray byte as this code point plus the byte


def looks_like(head: bytes) -> bool:
    return sniffing.lines_match(r"[^ ]+ [^ ]+ => [0-9]+", sniffing.first_lines(head))


def claims(path: Path) -> bool:
    if _stem(path):  # its merges need no counts, and then look like GPT-2's
        return True
    head = sniffing.head_of(path)
    merges, table = _parts("NAME[u8]")
    is_spelled = b'"{u0000}"' in head or gpt2.is_byte_level(head)
    return table.looks_like(head) and sniffing.goes_with(path, merges, needs_like_name=not is_spelled)


def _stem(path: Path) -> str | None:
    """`NAME[unit]`, if the file has a usual name."""
    is_usual = any(re.fullmatch(pattern, path.name, re.IGNORECASE) for pattern in FILES)
    return path.stem.split(".", 1)[1] if is_usual else None


def _parts(stem: str) -> tuple[sniffing.Part, sniffing.Part]:
    return (
        sniffing.Part(f"merges.{stem}.txt", "the merges", looks_like),
        sniffing.Part(f"vocab.{stem}.json", "the tokens' ids", sniffing.is_token_table),
    )


def check(definition: Definition) -> None:
    writing.refuse_shortcuts(definition)
    writing.check_bare(definition)


def write(definition: Definition, name: str) -> writing.Written:
    unit = "char" if definition.scheme == "char" else "u8"
    return write_spelled(definition, f"{name}[{unit}]", _spell)


def write_spelled(definition: Definition, stem: str, spell: writing.Spell) -> writing.Written:
    merges = writing.spelled_merges(definition.vocabulary, spell)
    lines = "".join(f"{left} {right} => {count}\n" for left, right, count in merges)
    contents = {
        f"merges.{stem}.txt": lines.encode(),
        f"vocab.{stem}.json": json_bytes(writing.full_table(definition.vocabulary, spell)),
    }
    return writing.Written(contents, writing.left_out_of_bare(definition))


def read(path: Path, given: reading.Given) -> Definition:
    stem = _stem(path)
    parts = _parts(stem or "NAME[u8]")
    merges_path, table_path = (sniffing.find_part(path, part, parts) for part in parts)
    table = read_json(table_path)
    unspell = _unspell if "␣" in table or "{u0000}" in table else gpt2_alphabet.unspell
    with parsing(table_path):
        tokens = reading.token_table(table.items(), unspell)
    with parsing(merges_path):
        rules = reading.ranked_rules(tokens, _merges(merges_path), unspell)
    steps = _with_admissions(tokens, rules, given)
    admits_characters = stem.lower().endswith("[char]") if stem else len(steps) > len(rules)
    if admits_characters:
        return reading.assemble(tokens, steps, given, scheme="char")
    return reading.assemble(tokens, rules, given)


def _with_admissions(tokens: Mapping[int, bytes], rules: list[Row], given: reading.Given) -> list[Row]:
    """A character was admitted just before the first later id was made."""
    made = {rule[4] for rule in rules}
    waiting = deque[Row]()
    for id, token in sorted(tokens.items()):
        text = token.decode(errors="surrogateescape")
        if len(token) > 1 and len(text) == 1 and text not in given.special_tokens.texts and id not in made:
            waiting.append((ADMIT, ord(text), 0, 0, id))
    steps = []
    for rule in rules:
        left, right, _, _, id = rule
        while waiting and waiting[0][4] <= max(left, right, id):
            steps.append(waiting.popleft())
        steps.append(rule)
    return [*steps, *waiting]


def _merges(path: Path) -> Iterator[reading.SpelledMerge]:
    for place, line in reading.numbered_lines(path):
        parts = re.fullmatch(r"([^ ]+) ([^ ]+)(?: => ([0-9]+))?", line.strip(" \t"))
        if not parts:
            raise ValueError(f"{place}: expected `left right => count`, not {line!r:.80}")
        yield reading.SpelledMerge(place, parts[1], parts[2], int(parts[3] or 0))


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
