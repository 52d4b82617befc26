"""What the formats share: building a tokenizer from a table and merges, and checking what a format can hold."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from workbench.core.artifact import read_text
from workbench.core.merges import ADMIT, as_rules
from workbench.files.saving import file_names
from workbench.support.checks import MAX_COUNT, MAX_VOCAB_SIZE, whole_number
from workbench.support.warnings import warn
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.pipeline.added_tokens import AddedToken, numbered
from workbench.text.pipeline.splitting import Split, Splitter
from workbench.text.vocabulary.table import Vocabulary

Written = tuple[dict[str, bytes], list[str]]
SpelledMerge = tuple[str, str, str, int]  # where it stands, left, right, count


class Given(NamedTuple):
    """What the caller supplies because a format lacks it."""

    split: Split
    special_tokens: Sequence[str] | Mapping[str, int]


def sibling(path: Path, name: str) -> Path:
    """The file of that name beside `path`, in any letter case."""
    names = file_names(path.parent)
    return path.parent / (
        name if name in names else next((each for each in names if each.lower() == name.lower()), name)
    )


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """(place, line) for each line that is not empty."""
    return ((f"line {at}", line) for at, line in enumerate(read_text(path).split("\n"), 1) if line.strip(" \t"))


def token_table(ids: Iterable[tuple[str, Any]], unspell: Callable[[str], bytes]) -> dict[int, bytes]:
    tokens: dict[int, bytes] = {}
    for text, id in ids:
        if whole_number(f"the id of {text!r:.60}", id, 0, MAX_VOCAB_SIZE - 1) in tokens:
            raise ValueError(f"the id {id} is repeated, at {text!r:.60}")
        tokens[id] = unspell(text)
    if len(set(tokens.values())) < len(tokens):
        raise ValueError("a token is repeated under two ids")
    return dict(sorted(tokens.items()))


def ranked_rules(
    tokens: dict[int, bytes], merges: Iterable[SpelledMerge], unspell: Callable[[str], bytes]
) -> list[tuple[int, int, int, int, int]]:
    ids, rules = {token: id for id, token in tokens.items()}, {}
    for place, left_text, right_text, count in merges:
        left, right = unspell(left_text), unspell(right_text)
        for text, token in ((left_text, left), (right_text, right), (left_text + right_text, left + right)):
            if token not in ids:
                raise ValueError(f"{place}: the token {text!r:.60} is not in the vocabulary")
        if (left, right) in rules:
            raise ValueError(f"{place}: the merge of {left_text!r:.60} and {right_text!r:.60} is repeated")
        rules[left, right] = (
            ids[left],
            ids[right],
            0,
            whole_number(f"{place}: the count", count, 0, MAX_COUNT),
            ids[left + right],
        )
    return list(rules.values())


def assemble(
    tokens: dict[int, bytes],
    rules: Sequence[tuple[int, int, int, int, int]],
    given: Given,
    *,
    scheme: str = "byte",
    ignore_merges: bool = False,
) -> BPETokenizer:
    """A special token keeps the id that the table or the caller gives it, or else follows the last one."""
    made = {rule[4] for rule in rules}
    ids, added = {token: id for id, token in tokens.items() if id not in made and len(token) > 1}, []
    next_id = max(tokens, default=0) + 1
    for token in numbered(given.special_tokens, 0):
        stated = given.special_tokens[token.text] if isinstance(given.special_tokens, Mapping) else None
        added.append(AddedToken(token.text, ids.get(token.text.encode(), next_id) if stated is None else stated))
        next_id = max(next_id, added[-1].id + 1)
    vocabulary = Vocabulary(tokens, as_rules(rules), tuple(added))
    tokenizer = finish(vocabulary, Splitter(given.split), scheme, ignore_merges)
    unused = [token for id, token in tokenizer._vocabulary.tokens.items() if id not in made and len(token) > 1]
    if unused and not ignore_merges:
        shown = ", ".join(repr(token.decode(errors="backslashreplace"))[:40] for token in unused[:5])
        warn(f"no merge makes {len(unused):,} of the tokens ({shown}); pass those that are special as special_tokens=")
    return tokenizer


def finish(vocabulary: Vocabulary, splitter: Splitter, scheme: str, ignore_merges: bool) -> BPETokenizer:
    """Check a vocabulary, and take out of its table the added tokens that merging never makes or uses."""
    vocabulary.checked()
    merges = vocabulary.rules[vocabulary.rules["left"] != ADMIT]
    involved = {*vocabulary.rules["id"].tolist(), *merges["left"].tolist(), *merges["right"].tolist()}
    for token in vocabulary.added:
        if token.id not in involved and len(token.text.encode()) > 1:
            vocabulary.tokens.pop(token.id, None)
    tokenizer = BPETokenizer(vocabulary.checked(), splitter, scheme, ignore_merges)
    if missing := tokenizer.missing_bytes:
        warn(f"this vocabulary lacks {len(missing)} bytes, and encoding one raises: {missing.hex(' ')}")
    return tokenizer


def full_table(tokenizer: BPETokenizer, spell: Callable[[bytes], str]) -> dict[str, int]:
    """Every token's spelling and id, special tokens included."""
    table = {spell(token): id for id, token in sorted(tokenizer._bytes.items())}
    if len(table) < len(tokenizer._bytes):
        raise ValueError("two ids stand for the same bytes, which this format cannot hold; use save_pretrained")
    return table


def spelled_merges(tokenizer: BPETokenizer, spell: Callable[[bytes], str]) -> list[tuple[str, str, int]]:
    tokens, rules = tokenizer._vocabulary.tokens, tokenizer._rules.tolist()
    return [(spell(tokens[left]), spell(tokens[right]), count) for left, right, _, count, _ in rules if left != ADMIT]


def refuse_characters(tokenizer: BPETokenizer) -> None:
    if (tokenizer._rules["left"] == ADMIT).any():
        raise ValueError('this format is byte-level, so admitted characters would change their ids; use format="uni"')


def left_out(tokenizer: BPETokenizer, *, holds_whole_pieces: bool = False) -> list[str]:
    """For formats with no place for the split or special tokens. Refuses what no argument could supply."""
    if tokenizer._encoder.has_shortcuts and not holds_whole_pieces:
        raise ValueError('this format has no ignore_merges, so ids would change; use format="huggingface"')
    if stripping := [token.text for token in tokenizer._vocabulary.added if token.lstrip or token.rstrip]:
        raise ValueError(
            f"this format cannot say that {stripping[0]!r} swallows white space, "
            'so ids would change; use format="huggingface"'
        )
    split, added = tokenizer.split, {token.text: token.id for token in tokenizer._vocabulary.added}
    notes = [f"has no place for the split, so give the reader split={split!r}"]
    return notes + [f"cannot mark special tokens, so give the reader special_tokens={added!r}"] * bool(added)
