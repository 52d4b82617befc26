"""One JSON object from token to count, for longest match. Its order gives the ids."""

from pathlib import Path

from workbench.core.merges import as_rules
from workbench.files.definitions import json_bytes, read_json
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_COUNT
from workbench.text.definition import Definition
from workbench.text.formats.folders import is_token_table
from workbench.text.formats.format import Format, Supplied
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.vocabulary import CHARACTERS, LONGEST_MATCH_IDS, UNK, TextVocabulary

_MIN_TELLING_IDS = 10  # fewer numbers may run from 0 upwards by chance


def _read(path: Path, supplied: Supplied) -> Definition:
    counts = {text: count for text, count in read_json(path).items() if text not in LONGEST_MATCH_IDS}
    for text, count in counts.items():
        whole_number(f"this is no tokenizer that we know: the count of {text!r:.60}", count, 0, MAX_COUNT)
    if "Ġ" in counts and "Ā" in counts and " " not in counts:
        raise ValueError("this is a byte-level vocabulary, and its merges.txt is missing")
    if len(counts) >= _MIN_TELLING_IDS and sorted(counts.values()) == list(range(len(counts))):
        raise ValueError("this holds ids, which run from 0, and no counts; put its merges.txt in the same folder")
    ids = {text: id for id, text in enumerate(counts, 1)}
    rules = []
    for text, id in ids.items():
        if len(text) > 1 and text[:-1] in ids and text[-1] in ids:
            rules.append((ids[text[:-1]], ids[text[-1]], 0, counts[text], id))
    tokens = {id: text.encode() for text, id in ids.items()}
    vocabulary = TextVocabulary(tokens, as_rules(rules), LONGEST_MATCH_IDS, alphabet=CHARACTERS)
    pipeline = Pipeline.of(None, list(LONGEST_MATCH_IDS))
    return Definition("longest_match", vocabulary.checked(lowest_id=LONGEST_MATCH_IDS[UNK]), pipeline)


def _check(definition: Definition) -> None:
    vocabulary = definition.vocabulary
    is_in_order = sorted(vocabulary.tokens) == list(range(1, len(vocabulary.tokens) + 1))
    if vocabulary.added != LONGEST_MATCH_IDS or not is_in_order:
        raise ValueError("vocab-json numbers tokens by their order and fixes the special ids, so ids would change")


def _write(definition: Definition, name: str) -> dict[str, bytes]:
    vocabulary = definition.vocabulary
    counts = dict(vocabulary.rules[["id", "count"]].tolist())
    table = {token.decode(): counts.get(id, 0) for id, token in sorted(vocabulary.tokens.items())}
    return {"vocab.json": json_bytes(table)}


FORMAT = Format(
    name="vocab-json",
    usual_names=(r".*\.json",),
    looks_like=is_token_table,
    read=_read,
    check=_check,
    write=_write,
)
