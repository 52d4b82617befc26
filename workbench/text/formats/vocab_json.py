"""One JSON object from token to count, for longest match. Its order gives the ids."""

from pathlib import Path

from workbench.core.artifact import json_bytes, read_json
from workbench.core.merges import as_rules
from workbench.support.checks import MAX_COUNT, whole_number
from workbench.text.formats import reading as common
from workbench.text.longest_match.tokenizer import SPECIALS, UNK, LongestMatchTokenizer
from workbench.text.vocabulary.table import Vocabulary

FILES = (r".*\.json",)


def write(tokenizer: LongestMatchTokenizer, name: str) -> common.Written:
    vocabulary = tokenizer._vocabulary
    if vocabulary.added != SPECIALS or sorted(vocabulary.tokens) != list(range(1, len(vocabulary.tokens) + 1)):
        raise ValueError("vocab-json numbers tokens by their order and fixes the special ids, so ids would change")
    counts = dict(vocabulary.rules[["id", "count"]].tolist())
    table = {token.decode(): counts.get(id, 0) for id, token in sorted(vocabulary.tokens.items())}
    return {"vocab.json": json_bytes(table)}, []


def read(path: Path, given: common.Given) -> LongestMatchTokenizer:
    special_texts = [token.text for token in SPECIALS]
    counts = {text: count for text, count in read_json(path).items() if text not in special_texts}
    for text, count in counts.items():
        whole_number(f"this is no tokenizer that we know: the count of {text!r:.60}", count, 0, MAX_COUNT)
    if "Ġ" in counts and "Ā" in counts and " " not in counts:
        raise ValueError("this is a byte-level vocabulary, and its merges.txt is missing")
    ids = {text: id for id, text in enumerate(counts, 1)}
    rules = as_rules(
        (ids[text[:-1]], ids[text[-1]], 0, counts[text], id)
        for text, id in ids.items()
        if len(text) > 1 and text[:-1] in ids and text[-1] in ids
    )
    tokens = {id: text.encode() for text, id in ids.items()}
    return LongestMatchTokenizer(Vocabulary(tokens, rules, SPECIALS).checked(lowest_id=UNK.id))
