"""A text tokenizer's definition in our two files.

`bpe.json` has the merges in canonical ids: the atoms, the admitted characters, and then one id for each merge. The
details, which are `workbench.json`, have the way back to the real ids, and the pipeline.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from workbench.core.merges import ADMIT, as_rules
from workbench.core.saved_form import SavedForm, checked_merges, saved_counts
from workbench.files.definitions import check_keys
from workbench.support.arrays import Array
from workbench.support.checks import check_vocab_atoms
from workbench.support.messages import ConfigError
from workbench.text.definition import Definition
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.vocabulary import BYTES, Alphabet, TextVocabulary

Merges = Sequence[tuple[int, ...]]

_NULL_IF_UNSET = ("normalizers", "template", "decoders", "chat_template", "max_length", "foreign")


def describe(definition: Definition) -> SavedForm:
    """Return what all text schemes save. Each scheme adds its alphabet."""
    ids = definition.vocabulary.added
    pipeline: dict[str, Any] = dict.fromkeys(_NULL_IF_UNSET) | definition.pipeline.to_json()
    added = [{"text": entry["text"], "id": ids[entry["text"]], **entry} for entry in pipeline.pop("added")]
    merges, details = _describe_vocabulary(definition.vocabulary)
    return SavedForm(merges, {**pipeline, "special_tokens": added, **details})


def _describe_vocabulary(vocabulary: TextVocabulary) -> SavedForm:
    """Describe the tokens and rules. A rule that uses a token before it is made has no canonical form."""
    rules = vocabulary.rules[["left", "right", "id"]].tolist()
    ids = [vocabulary.ids.get(atom) for atom in vocabulary.atoms]
    characters = []
    for rank, (left, right, id) in enumerate(rules):
        if left == ADMIT:
            characters.append([rank, chr(right)])
            ids.append(id)
    n_atoms = len(ids)
    canonical = {id: number for number, id in enumerate(ids)}
    merges = []
    extra_rules = []
    for rank, (left, right, id) in enumerate(rules):
        if left in canonical and right in canonical:
            merges.append([canonical[left], canonical[right]])
            canonical.setdefault(id, len(ids))
            ids.append(id)
        elif left != ADMIT:
            extra_rules.append([rank, left, right, id])
    details = {
        "bins": [n_atoms],
        "trailing": list(vocabulary.trailing),
        "characters": characters,
        "ids": None if ids == list(range(len(ids))) else ids,
        "extra_tokens": [[id, token.hex()] for id, token in sorted(vocabulary.tokens.items()) if id not in canonical],
        "extra_rules": extra_rules,
        "retired": [[id, token.hex()] for id, token in sorted(vocabulary.retired.items())],
        "former_names": {text: list(names) for text, names in sorted(vocabulary.former_names.items())},
    }
    return SavedForm({"merges": merges}, details)


def restore_pipeline(details: Mapping[str, Any]) -> Pipeline:
    added = [{key: value for key, value in entry.items() if key != "id"} for entry in details["special_tokens"]]
    return Pipeline.from_json({**details, "added": added})


def restore_vocabulary(saved: SavedForm, atoms: Sequence[bytes], alphabet: Alphabet) -> TextVocabulary:
    """Rebuild the vocabulary that `describe` saved. The caller checks the result."""
    details = saved.details
    atoms_and_chars = [*atoms, *(char.encode() for _, char in details["characters"])]
    n_atoms = len(atoms_and_chars)
    merges = read_merges(saved.merges, n_atoms)
    spellings = spell_merges(atoms_and_chars, merges, alphabet)
    ids = range(len(spellings)) if details["ids"] is None else details["ids"]
    if len(ids) != len(spellings) or details["bins"] != [n_atoms]:
        raise ConfigError(f"ids and bins do not fit the {n_atoms:,} atoms and {len(merges):,} merges")
    tokens = {id: token for id, token in zip(ids, spellings, strict=True) if id is not None}
    tokens |= {id: bytes.fromhex(token) for id, token in details["extra_tokens"]}
    added = {entry["text"]: entry["id"] for entry in details["special_tokens"]}
    rules = _restore_rules(details, merges, ids, len(atoms))
    retired = {id: bytes.fromhex(token) for id, token in details["retired"]}
    former_names = {text: tuple(map(str, names)) for text, names in dict(details["former_names"]).items()}
    trailing = tuple(details["trailing"])
    return TextVocabulary(tokens, rules, added, trailing, alphabet, retired=retired, former_names=former_names)


def _restore_rules(details: Mapping[str, Any], merges: Merges, ids: Sequence[int], first_char: int) -> Array:
    """Rank all rules. Characters and extra rules state their ranks, and the merges of `bpe.json` fill the rest."""
    placed = {rank: (ADMIT, ord(char), ids[at]) for at, (rank, char) in enumerate(details["characters"], first_char)}
    placed |= {rank: (left, right, id) for rank, left, right, id in details["extra_rules"]}
    first_merge = first_char + len(details["characters"])
    waiting = [(ids[left], ids[right], ids[number]) for number, (left, right) in enumerate(merges, first_merge)]
    waiting.reverse()
    rows = []
    for rank, count in enumerate(saved_counts(details, len(waiting) + len(placed))):
        left, right, id = placed.get(rank) or waiting.pop()
        rows.append((left, right, 0, count, id))
    return as_rules(rows)


def read_merges(payload: Mapping[str, Any], n_atoms: int) -> Merges:
    """Check the contents of a `bpe.json`, and return its merges."""
    check_keys(payload, ["merges"])
    return checked_merges("merges", payload["merges"], n_atoms)


def spell_merges(atoms: Sequence[bytes], merges: Merges, alphabet: Alphabet = BYTES) -> list[bytes]:
    """Return the bytes of each canonical id. Their total size is checked before any is built."""
    sizes = list(map(len, atoms))
    total = 0
    for rank, (left, right) in enumerate(merges):
        sizes.append(sizes[left] + sizes[right])
        total += sizes[-1]
        check_vocab_atoms(total, f"merges[{rank}]")
    spellings = list(atoms)
    for left, right in merges:
        spellings.append(alphabet.joined(spellings[left], spellings[right]))
    return spellings
