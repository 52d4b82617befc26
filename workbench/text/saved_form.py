"""A text tokenizer in our two files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from workbench.core.merges import ADMIT, as_rules
from workbench.core.run import Run
from workbench.core.saved_form import SavedForm, checked_merges, saved_counts
from workbench.files.definitions import check_keys
from workbench.support.arrays import Array
from workbench.support.checks import check_vocab_atoms
from workbench.support.messages import ConfigError
from workbench.text.definition import Definition
from workbench.text.pipeline.added_tokens import AddedToken
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.vocabulary import BYTES, Alphabet, TextVocabulary

Merges = Sequence[tuple[int, ...]]


def describe(definition: Definition) -> SavedForm:
    """`bpe.json` in canonical ids (atoms, admitted characters, then one per merge), and the way back.

    A rule that uses a token before it is made has no canonical form, and is kept in the details.
    """
    vocabulary = definition.vocabulary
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
        "special_tokens": [_added_entry(token, vocabulary) for token in definition.pipeline.added],
        "roles": dict(definition.pipeline.roles),
        "characters": characters,
        "ids": None if ids == list(range(len(ids))) else ids,
        "extra_tokens": [[id, token.hex()] for id, token in sorted(vocabulary.tokens.items()) if id not in canonical],
        "extra_rules": extra_rules,
    }
    return SavedForm({"merges": merges}, details)


def _added_entry(token: AddedToken, vocabulary: TextVocabulary) -> dict[str, Any]:
    return {"text": token.text, "id": vocabulary.added[token.text], **token.to_json()}


def restore_pipeline(details: Mapping[str, Any]) -> Pipeline:
    added = [{key: value for key, value in entry.items() if key != "id"} for entry in details["special_tokens"]]
    pipeline = Pipeline.from_json({"split": None, **details, "added": added})
    return replace(pipeline, wraps_in_roles="template" not in details and pipeline.has_bos_or_eos)


def describe_pipeline(pipeline: Pipeline) -> dict[str, Any]:
    """What format 1 has no place for. A file without the key `template` wraps each text in its BOS and EOS."""
    details = pipeline.later_json()
    if pipeline.has_bos_or_eos and not pipeline.wraps_in_roles:
        details.setdefault("template", None)
    return details


def restore_vocabulary(saved: SavedForm, atoms: Sequence[bytes], alphabet: Alphabet) -> TextVocabulary:
    """The inverse of `describe`. The caller checks the result."""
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
    return TextVocabulary(tokens, _restore_rules(details, merges, ids, len(atoms)), added, alphabet=alphabet)


def _restore_rules(details: Mapping[str, Any], merges: Merges, ids: Sequence[int], first_char: int) -> Array:
    """Characters and extra rules state their ranks, and the merges of `bpe.json` fill the rest in order."""
    placed = {}
    for number, (rank, char) in enumerate(details["characters"], first_char):
        placed[rank] = ADMIT, ord(char), ids[number]
    for rank, left, right, id in details["extra_rules"]:
        placed[rank] = left, right, id
    first_merge = first_char + len(details["characters"])
    waiting = [(ids[left], ids[right], ids[number]) for number, (left, right) in enumerate(merges, first_merge)]
    waiting.reverse()
    rows = []
    for rank, count in enumerate(saved_counts(details, len(waiting) + len(placed))):
        left, right, id = placed.get(rank) or waiting.pop()
        rows.append((left, right, 0, count, id))
    return as_rules(rows)


def laid_out_for(vocabulary: TextVocabulary, run: Run | None) -> TextVocabulary:
    """In a run that began from atoms, the special tokens above zero follow the last token at every step."""
    if run is None or run.n_base_merges is not None:
        return vocabulary
    trailing = vocabulary.with_trailing(text for text, id in vocabulary.added.items() if id > 0)
    return trailing if trailing.added == vocabulary.added else vocabulary


def read_merges(payload: Mapping[str, Any], n_atoms: int) -> Merges:
    check_keys(payload, ["merges"])
    return checked_merges("merges", payload["merges"], n_atoms)


def spell_merges(atoms: Sequence[bytes], merges: Merges, alphabet: Alphabet = BYTES) -> list[bytes]:
    """The bytes of each canonical id. Their total is checked before any is built."""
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
