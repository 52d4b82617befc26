"""A text tokenizer's health: the checks that a team makes before it commits to one.

Jinja is imported on first use, since no other analysis needs it.
"""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from workbench.analysis.display import CHECK_COLUMNS, TokenTable
from workbench.analysis.inputs import EMPTY_CORPUS, is_blank, is_text
from workbench.analysis.memorised import MIN_COPIES, find_memorised
from workbench.analysis.usage import formed_from, remembered
from workbench.core.tokenizer import Tokenizer
from workbench.support.utf8 import NEVER_IN_TEXT
from workbench.support.visible import CutLabel, label_of, visible
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.streaming import DocumentError
from workbench.text.tokenizer import TextTokenizer

_ON_CORPUS = "memorised tokens"
_PROBES = {
    "white space": "a b  c   d\te\nf\n\n g\r\nh \n\t i\xa0j\u3000k",
    "digits and punctuation": "a 0 12 345 6789 3.14 1,000 -5e10 (x) it's “so” #_~ z",
    "accents and emoji": "a é e\u0301 क्षि กำ \u1100\u1161 👩\u200d🔬 🇨🇭 z",
    "the world's scripts": "a " + "".join(filter(str.isalpha, map(chr, range(0xA0, 0x30000, 23)))) + " z",
}
_SURROUNDINGS = (("", ""), ("\n", ""), ("a", ""), ("", "a"), ("", " a"), ("1", "1"), ("¤", ""))
_MAX_TOKEN_CHARS = 32
_RUN_CHARS = 16
_RUN_OF_A_MARK = re.compile(rf"([^\w\s]|_)\1{{{_RUN_CHARS - 1}}}")
_MOJIBAKE = re.compile("\ufffd|â€|ï[»¿]|[ÂÃÐ][\x80-\xbf€‚ƒ„†‡ˆ‰Š‹ŒŽ˜™š›œžŸ]")  # UTF-8 that was read as Windows-1252
_N_NUMBERS = 2100  # These take in the years, which are the likeliest of four digits to be tokens.
_N_EXAMPLES = 3
_EXAMPLE_CHARS = 24


class Outcome(NamedTuple):
    """What one check found. The detail of a warning or a failure ends with what to do."""

    status: Literal["pass", "warn", "fail"]
    detail: str
    ids: Collection[int] = ()


def check(tokenizer: Tokenizer, corpus: TextCorpus | Iterable[str] | None = None) -> pd.DataFrame:
    """Return a row for each `check`: its `status`, the `ids` of its offenders, and a `detail` that says what to do.

    A "fail" loses text or breaks a model, a "warn" is for you to judge, and the rest "pass". The check for memorised
    tokens needs the `corpus` that the tokenizer was trained on, and has no row without one.

    >>> table = wb.analysis.check(wb.TextTrainer(["1913"]).train(257).tokenizer())
    >>> table.query("status != 'pass'")[["check", "status", "ids"]]
         check status    ids
    7  numbers   warn  [256]
    """
    if not is_text(tokenizer):
        raise TypeError(f"the checks are for a tokenizer of text, not {tokenizer!r:.80}")
    outcomes = remembered(
        "checks", tokenizer, tokenizer, lambda: {name: each(tokenizer) for name, each in _ON_TOKENIZER.items()}
    )
    if corpus is not None:
        documents = as_corpus(corpus, is_read_once=True)
        on_corpus = remembered("memorised", tokenizer, documents, lambda: _memorised(tokenizer, documents))
        outcomes = outcomes | {_ON_CORPUS: on_corpus}
    rows = [(name, status, list(ids), detail) for name, (status, detail, ids) in outcomes.items()]
    return TokenTable(rows, columns=CHECK_COLUMNS)


def conclusion(table: pd.DataFrame) -> str:
    """Sum up the table of `check` in a sentence."""
    sentences = []
    for status, heading in (("fail", "Failures"), ("warn", "Warnings")):
        if names := table["check"][table["status"] == status].tolist():
            sentences.append(f"{heading}: {', '.join(names)}.")
    if _ON_CORPUS not in table["check"].tolist():
        sentences.append("Memorised tokens were not looked for, since that takes the training text.")
    return " ".join([f"{(table['status'] == 'pass').sum()} of {len(table)} checks pass.", *sentences])


def _offenders(tokenizer: TextTokenizer, ids: Iterable[int], what: str, remedy: str) -> Outcome:
    """Warn of some tokens, the longest first, or pass if there are none. `what` follows the word "tokens"."""
    lengths = tokenizer.vocabulary.lengths
    ids = sorted(map(int, ids), key=lambda id: (-lengths[id], id))
    if not ids:
        return Outcome("pass", f"No tokens {what}.")
    examples = " ".join(
        f"“{visible(label, _EXAMPLE_CHARS)}”" for label in tokenizer.vocabulary.labels(ids[:_N_EXAMPLES])
    )
    return Outcome("warn", f"Tokens {what}: {len(ids):,}, such as {examples}. {remedy}", ids)


def _merged_texts(tokenizer: TextTokenizer) -> dict[int, str]:
    """Return the text of each ordinary token that is no atom. It is a `CutLabel` unless it is whole characters."""

    def decode_all() -> dict[int, str]:
        vocabulary = tokenizer.vocabulary
        is_merged = vocabulary.ranks >= 0
        unmade = np.flatnonzero((vocabulary.lengths > 0) & ~is_merged).tolist()
        is_merged[[id for id in unmade if not vocabulary.is_atom(id)]] = True
        is_merged[[id for id in vocabulary.added_ids if id >= 0]] = False
        return {id: label_of(vocabulary.bytes_by_id[id]) for id in np.flatnonzero(is_merged).tolist()}

    return remembered("texts", tokenizer, tokenizer, decode_all)


def _whole_texts(tokenizer: TextTokenizer) -> dict[int, str]:
    return {id: text for id, text in _merged_texts(tokenizer).items() if not isinstance(text, CutLabel)}


def _bytes(tokenizer: TextTokenizer) -> Outcome:
    vocabulary = tokenizer.vocabulary
    if not vocabulary.alphabet.has_bytes:
        return Outcome(
            "fail", "It has no tokens for bytes, so it loses any character that it lacks. Train byte-level BPE instead."
        )
    missing = bytes(np.flatnonzero(vocabulary.byte_ids < 0).tolist())
    if missing.translate(None, NEVER_IN_TEXT):
        return Outcome(
            "fail",
            f"It has no token for {len(missing)} bytes ({missing.hex(' ')}), so some text cannot be encoded. "
            "Extend it on text that has one of them, which supplies them all.",
        )
    return Outcome("pass", f"It lacks only {len(missing)} bytes, which no text has." if missing else "It has all 256.")


def _round_trip(tokenizer: TextTokenizer) -> Outcome:
    lost = [name for name, text in _PROBES.items() if not _comes_back(tokenizer, text)]
    if lost:
        return Outcome(
            "fail",
            f"Decoding does not give back {' or '.join(lost)}. See with analysis.stages where the text is lost, "
            "and train with a split that drops nothing, from bytes.",
        )
    return Outcome("pass", f"Decoding gives back {', '.join(_PROBES)}, up to any normalizer.")


def _comes_back(tokenizer: TextTokenizer, text: str) -> bool:
    """Tell whether a text is decoded as it was, apart from the normalizer's work and a space put before it.

    The characters that have a missing byte are left to the check of those.
    """
    missing = set(tokenizer.vocabulary.missing_bytes)
    text = "".join(char for char in text if missing.isdisjoint(char.encode()))
    try:
        decoded = tokenizer.decode(tokenizer.encode(text, special=False)).removeprefix(" ")
    except ValueError:
        return False
    given, returned = tokenizer.encoder.pipeline.normalized([text.encode(), decoded.encode()], special=False).texts()
    return given == returned


def _chat_template(tokenizer: TextTokenizer) -> Outcome:
    from workbench.analysis import chat

    sources = tokenizer.encoder.pipeline.chat_templates
    for name, source in sources.items():
        if fault := chat.syntax_error(source):
            which = f"The chat template “{name}”" if len(sources) > 1 else "It"
            return Outcome("fail", f"{which} is not valid Jinja: {fault} Mend it with with_config(chat_template=).")
    _, error = chat.rendered_prompt(tokenizer.encoder.pipeline)
    if error:
        return Outcome(
            "warn", f"It cannot render a user's message: {error:.200}. Mend it, unless it needs more than that."
        )
    return Outcome("pass", "It is valid Jinja." if sources else "There is none.")


def _template_ends(tokenizer: TextTokenizer) -> Outcome:
    """An encoder's or a transcriber's template ends each text on purpose. It has a `sep`, or more than BOS in front."""
    from workbench.analysis import chat

    pipeline = tokenizer.encoder.pipeline
    head, tail = pipeline.wrapping
    bos, eos = pipeline.role("bos"), pipeline.role("eos")
    prompt = chat.rendered_prompt(pipeline)[0].strip()
    opening = "".join(head) + prompt
    if bos and opening.startswith(2 * bos):
        remedy = "Encode a chat with add_special_tokens=False, or take one away with with_config."
        return Outcome("warn", f"A prompt starts with “{bos}” twice. {remedy}", [tokenizer.vocabulary.added[bos]])
    is_for_prompts = head in ([], [bos]) and pipeline.role("sep") is None
    if eos and ((eos in tail and is_for_prompts) or prompt.endswith(eos)):
        remedy = "Encode prompts with add_special_tokens=False, or take it away with with_config."
        detail = f"A prompt gets “{eos}” at its end, which tells a model to stop. {remedy}"
        return Outcome("warn", detail, [tokenizer.vocabulary.added[eos]])
    return Outcome("pass", "No prompt gets BOS twice, or EOS at its end.")


def _dead_tokens(tokenizer: TextTokenizer) -> Outcome:
    """Find the tokens that their own text never encodes to, alone or among a few others, and that lead to no other.

    Part of a character, or a token with an affix, is no text of its own, so only merging can rule it out.
    """
    vocabulary = tokenizer.vocabulary
    texts = {} if vocabulary.alphabet.has_affixes else _whole_texts(tokenizer)
    is_given = np.zeros(vocabulary.size, np.int64)
    is_given[vocabulary.ordinary_ids] = True
    is_given[list(texts)] = False
    is_given[tokenizer.encoder.unreachable] = False
    for before, after in _SURROUNDINGS:
        with suppress(ValueError):  # The vocabulary may lack these surroundings.
            if rows := tokenizer.encode_batch([before + text + after for text in texts.values()]):
                is_given[np.concatenate(rows).clip(0)] = True
        texts = {id: texts[id] for id in np.flatnonzero(is_given == 0).tolist() if id in texts}
    is_formed = formed_from(vocabulary, is_given) > 0
    dead = [id for id in _merged_texts(tokenizer) if not is_formed[id]]
    remedy = "A model never learns them. Retire them with without_tokens, or add such words with with_tokens."
    return _offenders(tokenizer, dead, "that their own text does not encode to", remedy)


def _junk_tokens(tokenizer: TextTokenizer) -> Outcome:
    def is_junk(text: str) -> bool:
        if len(text) >= _RUN_CHARS and (len(text.strip()) > _MAX_TOKEN_CHARS or _RUN_OF_A_MARK.search(text)):
            return True
        return not text.isascii() and bool(_MOJIBAKE.search(text))

    ids = [id for id, text in _whole_texts(tokenizer).items() if is_junk(text)]
    what = f"of over {_MAX_TOKEN_CHARS} characters, with a run of {_RUN_CHARS} marks, or with mojibake"
    return _offenders(
        tokenizer, ids, what, "Clean the corpus, set max_token_bytes, or retire them with without_tokens."
    )


def _cut_characters(tokenizer: TextTokenizer) -> Outcome:
    cut = {id: text.data for id, text in _merged_texts(tokenizer).items() if isinstance(text, CutLabel)}
    ids = [id for id, data in cut.items() if data.decode(errors="ignore").strip()]
    remedy = (
        "A model can write invalid text with them. Train with unit='char'; retiring them would take whole words too."
    )
    return _offenders(tokenizer, ids, "that join part of a character to whole ones", remedy)


def _numbers(tokenizer: TextTokenizer) -> Outcome:
    """Numbers are cut evenly if all that have as many digits are cut in the same places."""
    vocabulary = tokenizer.vocabulary
    numbers = list(map(str, range(_N_NUMBERS)))
    try:
        rows = [row.tolist() for row in tokenizer.encode_batch(numbers)]
    except ValueError:
        return Outcome("warn", "It cannot encode all digits. Extend it on text that has them.")
    used = {id for row in rows for id in row}
    digits = {id: re.sub(r"\D", "", vocabulary.bytes_by_id[id].decode(errors="ignore")) for id in used}
    cuts: dict[int, dict[tuple[int, ...], list[int]]] = {}  # by a number's length, the first row that has each cut
    for number, row in zip(numbers, rows, strict=True):
        cuts.setdefault(len(number), {}).setdefault(tuple(len(digits[id]) for id in row if digits[id]), row)
    uneven = [list(by_cut.values()) for by_cut in cuts.values() if len(by_cut) > 1]
    if not uneven:
        return Outcome("pass", f"All numbers below {_N_NUMBERS:,} of one length are cut in the same places.")
    one, other = ("|".join(filter(None, map(digits.get, row))) for row in uneven[-1][:2])
    return Outcome(
        "warn",
        f"Numbers are cut unevenly, as {one} and {other} are, which makes arithmetic harder to learn. "
        "Train with a split that takes digits singly, such as 'qwen' or 'tekken'.",
        sorted(id for id in used if len(digits[id]) > 1),
    )


def _memorised(tokenizer: TextTokenizer, corpus: TextCorpus) -> Outcome:
    if not corpus.is_read_once and is_blank(corpus):
        raise ValueError(EMPTY_CORPUS)
    try:
        found = find_memorised(tokenizer, corpus)
    except DocumentError as error:
        return Outcome("fail", f"The corpus cannot be encoded: {error}.")
    if not found.is_judged:
        return Outcome("pass", "Many of its tokens never occur in this corpus, so it was not learned from this one.")
    remedy = "Train again on corpus.deduplicated(), with lines=True if the copies are lines within documents."
    return _offenders(tokenizer, found.ids, f"that owe their place to text repeated {MIN_COPIES} times or more", remedy)


_ON_TOKENIZER = {
    "bytes": _bytes,
    "round trip": _round_trip,
    "chat template": _chat_template,
    "BOS and EOS": _template_ends,
    "dead tokens": _dead_tokens,
    "junk tokens": _junk_tokens,
    "cut characters": _cut_characters,
    "numbers": _numbers,
}
CHECKS = (*_ON_TOKENIZER, _ON_CORPUS)
"""The name of each check, in the order of the table."""
