"""The model of a `tokenizer.json` and its added tokens, read as our vocabulary and written from it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from workbench.core.merges import RULE, are_pairs
from workbench.support.arrays import Array
from workbench.text.definition import Definition
from workbench.text.formats.format import are_in_rules, check_ids, numbered
from workbench.text.formats.huggingface.stages import ignores_merges, retired_mark, split_off_tokens
from workbench.text.pipeline.added_tokens import AddedToken
from workbench.text.pipeline.stage import Json
from workbench.text.scores import pieces_with_missing_characters, shared_turns
from workbench.text.vocabulary import BYTE_PIECES, Alphabet, TextVocabulary

_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


def refuse_unsupported(model: Mapping[str, Any]) -> None:
    kind = model.get("type", "BPE" if "merges" in model else "WordPiece or Unigram")
    if kind != "BPE":
        raise ValueError(f"the model {kind} is not supported; we read BPE")
    if model.get("dropout"):
        raise ValueError("the model's dropout is not supported, as its ids are random; set it to null")


def added_token(entry: Mapping[str, Any]) -> AddedToken:
    if not isinstance(entry["content"], str):
        raise ValueError(f"an added token must be text, not {entry['content']!r:.60}")
    return AddedToken(entry["content"], **{flag: bool(entry.get(flag)) for flag in _FLAGS})


def read(
    payload: Mapping[str, Any], is_byte_level: bool, space_mark: str
) -> tuple[TextVocabulary, tuple[AddedToken, ...]]:
    """Return the vocabulary and the added tokens of a whole `tokenizer.json`."""
    model = payload["model"]
    table = model["vocab"]
    check_ids(table.items())
    alphabet = _alphabet(model, is_byte_level, space_mark)
    added = {token.text: token for token in map(added_token, payload.get("added_tokens") or ()) if token.text}
    added_ids = numbered(added, table, next_id=len(table))  # tokenizers ignores the ids that the file gives them
    rules = _rules(model["merges"], table, alphabet)
    is_merged = are_in_rules(rules, max(table.values(), default=0) + 1)
    tokens = {}
    for name, id in sorted(table.items(), key=itemgetter(1)):
        token = _token(name, alphabet)
        if token and (name not in added or is_merged[id] or alphabet.is_atom(token) or name.isascii()):
            tokens[id] = token
        elif is_merged[id]:
            raise ValueError(f"the token {name!r:.60} is merged, but is empty or not byte-level")
        elif name not in added:  # no text can give it, but it has its id
            added[name] = AddedToken(name, special=False, matched=False)
            added_ids[name] = id
    vocabulary = TextVocabulary(
        tokens, rules, added_ids, alphabet=alphabet, ignore_merges=bool(model.get("ignore_merges"))
    )
    falls_back = model.get("byte_fallback") and any(piece.decode() in table for piece in BYTE_PIECES)
    if is_byte_level and vocabulary.missing_bytes and falls_back:
        raise ValueError("byte_fallback is not supported in a byte-level model that lacks bytes")
    if is_byte_level and not vocabulary.missing_bytes and not alphabet.has_affixes:  # nothing is ever unknown
        vocabulary = replace(vocabulary, alphabet=Alphabet())
    return vocabulary, tuple(added.values())


def _alphabet(model: Mapping[str, Any], is_byte_level: bool, space_mark: str) -> Alphabet:
    for key in ("unk_token", "continuing_subword_prefix", "end_of_word_suffix"):
        if not isinstance(model.get(key), str | None):
            raise ValueError(f"the model's {key} must be text or null, not {model[key]!r:.60}")
    return Alphabet(
        is_byte_level=is_byte_level,
        byte_fallback=bool(model.get("byte_fallback")) and not is_byte_level,
        unknown=model.get("unk_token") if model.get("unk_token") in model["vocab"] else None,
        fuses_unknown=bool(model.get("fuse_unk")),
        prefix=model.get("continuing_subword_prefix") or "",
        suffix=model.get("end_of_word_suffix") or "",
        space_mark=space_mark,
    )


def _token(name: str, alphabet: Alphabet) -> bytes | None:
    try:
        return alphabet.token(name)
    except ValueError:
        return None


def _rules(merges: list[Any], table: Mapping[str, int], alphabet: Alphabet) -> Array:
    """Turn the merges into rules. If a pair is listed twice, the later one counts, as in tokenizers."""
    pairs = [merge.split(" ") if isinstance(merge, str) else merge for merge in merges]
    n_prefix = len(alphabet.prefix)
    made = (left + right[n_prefix:] for left, right in pairs) if n_prefix else map("".join, pairs)
    rules = np.zeros(len(pairs), RULE)
    if set(map(len, pairs)) - {2}:
        rank = next(rank for rank, pair in enumerate(pairs) if len(pair) != 2)
        raise ValueError(f"merges[{rank}] must be two tokens, not {merges[rank]!r:.80}")
    try:
        parts = np.fromiter(map(table.__getitem__, chain.from_iterable(pairs)), np.int64)
        rules["id"] = np.fromiter(map(table.__getitem__, made), np.int64)
    except KeyError as error:
        name = error.args[0]
        rank = next(rank for rank, pair in enumerate(pairs) if name in (*pair, f"{pair[0]}{pair[1][n_prefix:]}"))
        raise ValueError(f"merges[{rank}]: the token {name!r:.60} is not in the vocabulary") from None
    rules["left"], rules["right"] = parts.reshape(-1, 2).T
    _, from_end = np.unique((rules["left"] << 32 | rules["right"])[::-1], return_index=True)
    return rules[np.sort(len(rules) - 1 - from_end)]


def check(definition: Definition) -> None:
    vocabulary = definition.vocabulary
    for text, id in vocabulary.added.items():
        token = _token(text, vocabulary.alphabet)
        other_id = vocabulary.ids.get(token or b"", id)
        if other_id != id:
            raise ValueError(f"tokenizers would confuse the special token {text!r} with token {other_id}")
    if clashing := vocabulary.added.keys() & _retired_names(definition).values():
        raise ValueError(f"tokenizers would confuse the added token {min(clashing)!r:.60} with a retired one")
    if len(vocabulary.ids) < len(vocabulary.tokens):
        raise ValueError("two ids stand for the same bytes, which this format cannot hold")
    if shared_turns(vocabulary) is not None:
        raise ValueError("tokenizers cannot merge pieces of equal score from the left")
    if odd_ids := pieces_with_missing_characters(vocabulary):
        raise ValueError(
            f"tokenizers cannot form {vocabulary.names[odd_ids[0]]!r:.60}, which has a character that is no piece, "
            "so ids would change"
        )
    if split_off_tokens(definition.pipeline) and definition.piece_encoder.unreachable():
        raise ValueError("tokenizers would use pieces that this model never does")


def written(definition: Definition, n_outside: int) -> Json:
    """Return the file's model. The last `n_outside` added tokens were not in the table that it was opened from."""
    vocabulary = definition.vocabulary
    alphabet = vocabulary.alphabet
    names = {id: alphabet.name(token) for id, token in vocabulary.tokens.items()}
    table = {name: id for id, name in (names | _retired_names(definition)).items()} | dict(vocabulary.added)
    for text in _outside(definition, n_outside):
        del table[text]
    pairs = vocabulary.rules[are_pairs(vocabulary.rules)][["left", "right"]].tolist()
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": alphabet.unknown,
        "continuing_subword_prefix": alphabet.prefix or None,
        "end_of_word_suffix": alphabet.suffix or None,
        "fuse_unk": alphabet.fuses_unknown,
        "byte_fallback": alphabet.byte_fallback,
        "ignore_merges": ignores_merges(definition),
        "vocab": dict(sorted(table.items(), key=itemgetter(1))),
        "merges": [[names[left], names[right]] for left, right in pairs],
    }


def _retired_names(definition: Definition) -> dict[int, str]:
    """Name the retired tokens. They stay in the table, so that it has no gaps, but no merge makes them."""
    vocabulary = definition.vocabulary
    mark = retired_mark(definition)
    return {id: mark + vocabulary.alphabet.name(token) for id, token in vocabulary.retired.items()}


def _outside(definition: Definition, n_outside: int) -> list[str]:
    """List the added tokens that came from outside the table, if tokenizers would still give them their ids there."""
    vocabulary = definition.vocabulary
    last = listed_tokens(definition)[-n_outside:] if n_outside else []
    ids = [vocabulary.added[token.text] for token in last]
    has_gaps = len(vocabulary.bytes_by_id) < vocabulary.size
    if has_gaps or ids != list(range(vocabulary.size - len(ids), vocabulary.size)) or vocabulary.tokens.keys() & ids:
        return []
    return [token.text for token in last]


def listed_tokens(definition: Definition) -> list[AddedToken]:
    """List the added tokens that tokenizers should look for, in order of id."""
    split_off = set(split_off_tokens(definition.pipeline))
    listed = [token for token in definition.pipeline.added if token.matched or token.special]
    listed = [token for token in listed if token not in split_off]
    return sorted(listed, key=lambda token: definition.vocabulary.added[token.text])


def added_entries(definition: Definition) -> list[Json]:
    entries = []
    for token in listed_tokens(definition):
        flags = {flag: getattr(token, flag) for flag in _FLAGS}
        entries.append({"id": definition.vocabulary.added[token.text], "content": token.text, **flags})
    return entries
