"""Three tab-separated files with no header and no quoting: the merges, the bytes' characters, and the tokens."""

from collections.abc import Iterable
from pathlib import Path

from workbench.text.definition import Definition
from workbench.text.formats import bare
from workbench.text.formats.folders import FileKind, find_files, first_lines, head_of, lines_match
from workbench.text.formats.format import Format, Supplied
from workbench.text.pipeline.gpt2_alphabet import CHAR_OF_BYTE, spell


def _looks_like_merges(head: bytes) -> bool:
    lines = first_lines(head)
    return lines_match(r"[0-9]+\t\S\t\S", lines[:1]) and lines_match(r"[0-9]+(\t\S+){2}", lines)


def _is_numbered_list(head: bytes) -> bool:
    return lines_match(r"[0-9]+\t\S+", first_lines(head))


def _looks_like_bytechars(head: bytes) -> bool:
    return _is_numbered_list(head) and all(len(cell) == 1 for cell in head.decode(errors="replace").split()[1::2])


def _looks_like_vocab(head: bytes) -> bool:
    return _is_numbered_list(head) and not _looks_like_bytechars(head)


_MERGES = FileKind("gpt2-bpe-merges.tsv", "the merges", _looks_like_merges)
_BYTECHARS = FileKind("gpt2-bpe-bytechars.tsv", "the bytes' characters", _looks_like_bytechars)
_VOCAB = FileKind("gpt2-bpe-vocab.tsv", "the tokens' ids", _looks_like_vocab)


def _is_list_beside_merges(path: Path) -> bool:
    return _is_numbered_list(head_of(path)) and _MERGES.lies_beside(path, needs_like_name=False)


def _read(path: Path, supplied: Supplied) -> Definition:
    merges_path, bytechars_path, vocab_path = find_files(path, [_MERGES, _BYTECHARS, _VOCAB])
    byte_of_char = dict(_read_list(bytechars_path))

    def unspell(text: str) -> bytes:
        if not byte_of_char.keys() >= set(text):
            raise ValueError(f"the token {text!r:.60} has a character that {bytechars_path.name} does not list")
        return bytes(byte_of_char[char] for char in text)

    tokens = bare.read_tokens(vocab_path, _read_list(vocab_path), unspell)
    lines = list(bare.read_lines(merges_path, r"(\d+)\t([^\t]+)\t([^\t]+)", "a rank and two tokens between tabs"))
    by_rank = {int(cells[0]): (number, cells[1:]) for number, cells in lines}
    if len(by_rank) < len(lines):
        raise ValueError("a merge's rank is repeated")
    rules = bare.read_rules(merges_path, (by_rank[rank] for rank in sorted(by_rank)), tokens, unspell)
    return bare.definition_of(tokens, rules, supplied)


def _read_list(path: Path) -> list[tuple[str, int]]:
    """Return each text of a numbered list, with its number: a byte or an id."""
    lines = bare.read_lines(path, r"(\d+)\t([^\t]+)", "a number, a tab and a text")
    return [(text, int(digits)) for _, (digits, text) in lines]


def _write(definition: Definition, name: str) -> dict[str, bytes]:
    merges = bare.spelled_merges(definition.vocabulary, spell)
    table = bare.spelled_tokens(definition.vocabulary, spell)
    return {
        _MERGES.usual_name: _lines((rank, left, right) for rank, (left, right, _) in enumerate(merges)),
        _VOCAB.usual_name: _lines((id, text) for text, id in table.items()),
        _BYTECHARS.usual_name: _lines(sorted(CHAR_OF_BYTE.items())),
    }


def _lines(rows: Iterable[tuple[object, ...]]) -> bytes:
    return "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()


FORMAT = Format(
    name="tsv",
    usual_names=(r"gpt2-bpe-merges\.tsv", r"gpt2-bpe-(vocab|bytechars)\.tsv"),
    looks_like=_looks_like_merges,
    is_companion=_is_list_beside_merges,
    read=_read,
    check=bare.check_merges,
    write=_write,
    caveats=bare.caveats,
)
