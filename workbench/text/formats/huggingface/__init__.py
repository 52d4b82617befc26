"""`tokenizer.json` and `tokenizer_config.json`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import regex

from workbench.core.artifact import json_bytes, read_json
from workbench.core.merges import as_rules
from workbench.files.saving import settled
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.formats import reading as common
from workbench.text.pipeline.added_tokens import AddedToken
from workbench.text.pipeline.gpt2_alphabet import spell, unspell
from workbench.text.pipeline.splitting import PATTERNS, Split, Splitter, compile_pattern
from workbench.text.vocabulary.table import ROLES, Vocabulary

FILES = (r"tokenizer\.json", r"tokenizer_config\.json")

_POSSESSIVE_INTERVAL = re.compile(r"(\{[0-9,]+\})\+")  # its regex engine reads this as a repeat


def _byte_level(use_regex: bool) -> dict[str, Any]:
    return {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": use_regex}


def _portable(pattern: regex.Pattern[str]) -> str:
    """A custom pattern as the other regex engine must be told it."""
    text = re.sub(_POSSESSIVE_INTERVAL.pattern + r"(?=\||$)", r"\1", pattern.pattern)  # nothing follows to backtrack
    bare = re.sub(r"\[\^?(?:\\.|[^\]\\])*\]", "", re.sub(r"\\s\+\+\$|\\[^Z]", "x", text))
    anchors = "" if pattern.flags & regex.MULTILINE else r"[$^]|"
    unlike = re.search(rf"{anchors}\\Z|{_POSSESSIVE_INTERVAL.pattern}|\(\?P|\(\?[a-zA-Z]*[a-hj-zA-Z]", bare)
    if unlike or pattern.flags & ~(regex.UNICODE | regex.V0 | regex.IGNORECASE | regex.MULTILINE):
        what = f"{unlike[0]!r} in" if unlike else "the flags of"
        raise ValueError(f"tokenizers reads {what} the split pattern differently, so ids would change")
    return f"(?i){text}" if pattern.flags & regex.IGNORECASE else text


def _pre_tokenizer(split: Split) -> dict[str, Any]:
    if split is None or split == "gpt2":
        return _byte_level(split is not None)
    if split == "gpt2-digits":
        return {"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": True}, _byte_level(True)]}
    pattern = PATTERNS[split] if isinstance(split, str) else _portable(split)  # type: ignore[arg-type]
    first = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    return {"type": "Sequence", "pretokenizers": [first, _byte_level(False)]}


def write(tokenizer: BPETokenizer, name: str) -> common.Written:
    common.refuse_characters(tokenizer)
    vocabulary = tokenizer._vocabulary
    table = {spell(token): id for id, token in vocabulary.tokens.items()}
    for token in vocabulary.added:  # it keeps an added token's id only if the model's table has it too
        if table.setdefault(token.text, token.id) != token.id:
            raise ValueError(
                f"tokenizers would confuse the special token {token.text!r} with token {table[token.text]}"
            )
    if len(set(table.values())) < len(tokenizer._bytes):
        raise ValueError("two ids stand for the same bytes, which this format cannot hold; use save_pretrained")
    model = {
        "type": "BPE",
        **dict.fromkeys(["dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix"]),
        "fuse_unk": False,
        "byte_fallback": False,
        "ignore_merges": tokenizer._ignore_merges,
        "vocab": dict(sorted(table.items(), key=lambda item: item[1])),
        "merges": [[left, right] for left, right, _ in common.spelled_merges(tokenizer, spell)],
    }
    added = [
        {
            "id": id,
            "content": text,
            "single_word": False,
            "lstrip": left,
            "rstrip": right,
            "normalized": late,
            "special": special,
        }
        for text, id, special, left, right, late in vocabulary.added
    ]
    payload = {
        "version": "1.0",
        **dict.fromkeys(["truncation", "padding", "normalizer", "post_processor"]),
        "added_tokens": added,
        "pre_tokenizer": _pre_tokenizer(tokenizer.split),
        "decoder": _byte_level(True),
        "model": model,
    }
    roles = {
        f"{role}_token": tokenizer.token_label(id) for role in ROLES if (id := tokenizer._role_id(role)) is not None
    }
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False, **roles}
    custom = isinstance(tokenizer.split, regex.Pattern)
    notes = ["runs your split pattern in another regex engine, so compare the ids on a sample"] * custom
    return {"tokenizer.json": json_bytes(payload), "tokenizer_config.json": json_bytes(config)}, notes


def _steps(component: Any, key: str) -> Iterator[dict[str, Any]]:
    if component and component["type"] == "Sequence":
        for part in component[key]:
            yield from _steps(part, key)
    elif component:
        yield component


def _read_split(pre_tokenizer: Any) -> Split:
    steps = list(_steps(pre_tokenizer, "pretokenizers"))
    kinds = [step["type"] for step in steps]
    if kinds[-1:] == ["ByteLevel"]:
        first, uses_regex = steps[0], steps[-1].get("use_regex", True)
        if steps[-1].get("add_prefix_space", True):
            raise ValueError("the pre-tokenizer's add_prefix_space changes the text, and is not supported")
        if len(steps) == 1:
            return "gpt2" if uses_regex else None
        if kinds == ["Digits", "ByteLevel"] and first["individual_digits"] and uses_regex:
            return "gpt2-digits"
        if kinds == ["Split", "ByteLevel"] and first["behavior"] == "Isolated" and not uses_regex:
            text = first["pattern"].get("Regex") or regex.escape(first["pattern"]["String"])
            if _POSSESSIVE_INTERVAL.search(text):
                raise ValueError(f"the Split pattern {text!r:.200} repeats an interval, which is not supported")
            named = [name for name, pattern in PATTERNS.items() if pattern == text]
            return named[0] if named else compile_pattern(text, regex.MULTILINE)
    raise ValueError(
        f"the pre-tokenizer {' + '.join(kinds) or 'null'} is not supported; "
        "we read ByteLevel, alone or after individual Digits or one isolating Split"
    )


def _refuse_unsupported(payload: dict[str, Any]) -> None:
    model = payload["model"]
    if (kind := model.get("type", "BPE" if "merges" in model else "WordPiece or Unigram")) != "BPE":
        raise ValueError(f"the model {kind} is not supported; we read byte-level BPE")
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback"):
        if model.get(option):
            raise ValueError(f"the model's {option} is not supported; we read byte-level BPE")
    for normalizer in _steps(payload.get("normalizer"), "normalizers"):
        raise ValueError(f"the normalizer {normalizer['type']} changes the text, and is not supported")
    if any(token.get("single_word") for token in payload.get("added_tokens", ())):
        raise ValueError("an added token's single_word is not supported")


def _merges(merges: list[Any]) -> Iterator[common.SpelledMerge]:
    for rank, merge in enumerate(merges):
        pair = merge.split(" ") if isinstance(merge, str) else merge
        if len(pair) != 2:
            raise ValueError(f"merges[{rank}] must be two tokens, not {merge!r:.80}")
        yield f"merges[{rank}]", pair[0], pair[1], 0


def read(path: Path, given: common.Given) -> BPETokenizer:
    payload = read_json(common.sibling(path, "tokenizer.json") if "_config" in path.name.lower() else path)
    _refuse_unsupported(payload)
    model, splitter = payload["model"], Splitter(_read_split(payload.get("pre_tokenizer")))
    added, next_id = [], len(model["vocab"])
    for token in payload.get("added_tokens", ()):  # tokenizers numbers them itself, whatever the file says
        id = model["vocab"].get(token["content"], next_id)
        flags = (bool(token.get(flag)) for flag in AddedToken._fields[2:])
        added.append(AddedToken(token["content"], id, *flags))
        next_id += token["content"] not in model["vocab"]
    raw = {token.text for token in added}
    tokens = common.token_table(model["vocab"].items(), lambda text: text.encode() if text in raw else unspell(text))
    rules = as_rules(common.ranked_rules(tokens, _merges(model["merges"]), unspell))

    config_path = common.sibling(path, "tokenizer_config.json")
    config = read_json(config_path) if settled(config_path).is_file() else {}
    named = {role: config.get(f"{role}_token") for role in ROLES}
    texts = {role: token["content"] if isinstance(token, dict) else token for role, token in named.items()}
    vocabulary = Vocabulary(tokens, rules, tuple(added), {role: text for role, text in texts.items() if text in raw})
    return common.finish(vocabulary, splitter, "byte", bool(model.get("ignore_merges")))
