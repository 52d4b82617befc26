"""tiktoken's rank files: a token in base64 and its rank on each line. The merges are recovered from the ranks."""

import binascii
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench.core.merges import RULE
from workbench.kernels.pair_encoding import RankedRules
from workbench.support.arrays import Array
from workbench.support.checks import check_vocab_atoms
from workbench.support.messages import InputError, Setting, warn
from workbench.text.definition import Definition
from workbench.text.formats import bare, model_folder
from workbench.text.formats.folders import first_lines, lines_match
from workbench.text.formats.format import Caveat, Format, Supplied
from workbench.text.formats.known_ranks import KNOWN_RANKS, KnownRanks
from workbench.text.pipeline.added_tokens import SpecialTokenSpec, parse_special_tokens
from workbench.text.pipeline.normalizers import parse_normalizer
from workbench.text.pipeline.pre_tokenizers import PreTokenizer


def _looks_like(head: bytes) -> bool:
    base64_text = r"(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}"
    return lines_match(rf"{base64_text}[ \t]+[0-9]+", first_lines(head))


def _read(path: Path, supplied: Supplied) -> Definition:
    """What the caller supplies wins over the settings beside the file, and they win over what is known of the file."""
    tokens = bare.read_tokens(path, list(_entries(path)), bytes)
    rules = recover_rules(tokens)
    known = _known_ranks(tokens)
    pre_tokenizer = supplied.pre_tokenizer or (PreTokenizer.of(known.split) if known else None)
    special_tokens = supplied.special_tokens or _models_special_tokens(path.parent, known)
    draft = bare.draft(tokens, rules, Supplied(pre_tokenizer, special_tokens), ignore_merges=has_unmade(tokens, rules))
    if known:
        draft = _with_known_settings(draft, known, supplied)
    definition = bare.finish_draft(model_folder.completed(draft, path, supplied, has_stages=bool(known)))
    if pre_tokenizer is None and definition.pipeline.template is None:  # nothing beside it told more
        warn(
            f"{path} is no rank file that we know, and such files hold no split. Its tokens all fit GPT-2's, so "
            "'gpt2' is assumed; pass its model's ",
            Setting("split", ...),
            " and ",
            Setting("special_tokens", ...),
            " to be sure",
        )
    return definition


def _entries(path: Path) -> Iterator[tuple[bytes, int]]:
    """Yield each token and its rank."""
    for number, line in bare.numbered_lines(path):
        if line.startswith("= "):
            raise ValueError(
                f"line {number} is an empty token, as in Whisper's multilingual file, which does not tell one model's "
                "special tokens from another's; open the model itself, such as openai/whisper-tiny"
            )
        try:
            text, rank = line.split()
            yield binascii.a2b_base64(text, strict_mode=True), int(rank)
        except ValueError:
            raise ValueError(
                f"line {number}: expected a token in base64, a space and a rank, not {line!r:.80}"
            ) from None


def _known_ranks(tokens: Mapping[int, bytes]) -> KnownRanks | None:
    """Recognise a well-known file by its tokens and their ranks, so that other line ends do not matter."""
    for known in KNOWN_RANKS:
        if known.n_ranks == len(tokens) and known.sha256 == hashlib.sha256(_content(tokens)).hexdigest():
            return known
    return None


def _models_special_tokens(folder: Path, known: KnownRanks | None) -> SpecialTokenSpec:
    """Return the added tokens that the folder's settings number, and the well-known ones whose ids those leave free."""
    stated = model_folder.added_ids(folder)
    taken = set(stated.values())
    usual = known.special_tokens if known else {}
    return parse_special_tokens({text: id for text, id in usual.items() if id not in taken} | stated)


def _with_known_settings(draft: Definition, known: KnownRanks, supplied: Supplied) -> Definition:
    """The normalizer goes with the model's own split, and the roles and the template with its own special tokens."""
    pipeline = draft.pipeline
    added_ids = draft.vocabulary.added
    if known.normalizer and pipeline.split == known.split:
        added = tuple(token._replace(normalized=True) for token in pipeline.added)  # the whole text is normalized first
        pipeline = replace(pipeline, added=added, normalizers=parse_normalizer(known.normalizer))
    if supplied.special_tokens:
        _check_listed_ids(added_ids, known, supplied.special_tokens)
    else:
        roles = {role: text for role, text in known.roles.items() if text in added_ids}
        pipeline = replace(pipeline, roles=roles).wrapping_in(bos=roles.get("bos"), eos=None)
    return replace(draft, pipeline=pipeline)


def _check_listed_ids(added: Mapping[str, int], known: KnownRanks, asked: SpecialTokenSpec) -> None:
    """Tokens in a list are numbered in their order, which is right only if the list is the model's whole one."""
    if len(added) >= len(known.special_tokens):
        return
    listed = {text: id for text, id in added.items() if text not in asked.ids}
    for text, id in listed.items():
        if (own_id := known.special_tokens.get(text, id)) != id:
            raise InputError(
                f"{text!r:.60} would get the id {id}, but has {own_id} in {known.name}; give ",
                Setting("special_tokens", ...),
                " as a map to ids, or leave it out to get the model's own",
            )
    if others := [text for text in listed if text not in known.special_tokens]:
        warn(
            f"{others[0]!r:.60} gets the id {listed[others[0]]}, which is not its id in {known.name}; leave out ",
            Setting("special_tokens", ...),
            " to get the model's own, and add others with with_special_tokens",
        )


def _check(definition: Definition) -> None:
    bare.check(definition)
    pre_tokenizer = definition.pipeline.pre_tokenizer
    if pre_tokenizer.steps and pre_tokenizer.pattern is None:
        raise ValueError(f"tiktoken takes one pattern, not {pre_tokenizer}, so ids would change")
    vocabulary = definition.vocabulary
    if unreachable := definition.piece_encoder.unreachable():
        raise ValueError(
            f"tiktoken would use {len(unreachable):,} tokens that this tokenizer never does, such as "
            f"{vocabulary.labels(unreachable[:1])[0]!r:.60}, so ids would change"
        )
    rules = recover_rules(vocabulary.tokens)
    recovered = rules[["left", "right"]].tolist()
    firing = set(recovered)
    own = [pair for pair in vocabulary.rules[["left", "right"]].tolist() if pair in firing]
    gains_shortcuts = not definition.piece_encoder.has_shortcuts and has_unmade(vocabulary.tokens, rules)
    if own != recovered or gains_shortcuts:
        raise ValueError(
            "tiktoken merges in the order of the ids, which is not this tokenizer's merge order, so ids would change"
        )


def _write(definition: Definition, name: str) -> dict[str, bytes]:
    return {f"{name}.tiktoken": _content(definition.vocabulary.tokens)}


def _content(tokens: Mapping[int, bytes]) -> bytes:
    return b"".join(b"%b %d\n" % (binascii.b2a_base64(tokens[id], newline=False), id) for id in sorted(tokens))


def _caveats(definition: Definition) -> list[Caveat]:
    of_split, *others = bare.caveats(definition)
    pattern = definition.pipeline.pre_tokenizer.pattern
    if pattern and not pattern.name:
        return [of_split, *others, ["is read by a library that drops any text that your pattern misses"]]
    text = pattern.text if pattern else "(?s).+"
    return [[*of_split, f" (for tiktoken, pat_str={text!r})"], *others]


def has_unmade(tokens: Mapping[int, bytes], rules: Array) -> bool:
    """Tell whether a token lacks a rule. tiktoken reads a piece that is a token as that token all the same."""
    return len(rules) < sum(len(token) > 1 for token in tokens.values())


def recover_rules(tokens: Mapping[int, bytes]) -> Array:
    """Find for each token the two parts that tiktoken holds just before it forms the token from its bytes.

    A stretch of text that ends up as one token is merged as it would be alone, so no other pair
    ever forms it. Tokens go by length, because only the rules of shorter ones can take part.
    """
    ids = np.array(sorted(tokens), np.int64)
    spellings = [tokens[id] for id in ids.tolist()]
    sizes = np.fromiter(map(len, spellings), np.int64)
    check_vocab_atoms(int(sizes.sum()), "the vocabulary")
    data = np.frombuffer(b"".join(spellings), np.uint8)
    starts = np.cumsum(sizes) - sizes
    no_token = max(tokens, default=0) + 1
    byte_ids = np.full(256, no_token, np.int32)
    byte_ids[data[starts[sizes == 1]]] = ids[sizes == 1]

    rules = np.zeros(len(ids), RULE)
    rules["id"] = ids
    has_rule = np.zeros(len(ids), bool)
    outer_starts = np.array([starts, np.maximum(starts + sizes - 3, 0)])
    firsts, lasts = _trigrams(np.concatenate([data, np.zeros(3, np.uint8)]))[outer_starts]
    for size in np.unique(sizes[sizes > 1]).tolist():
        group = np.flatnonzero(sizes == size)
        group_data = np.lib.stride_tricks.sliding_window_view(data, size)[starts[group]].ravel()
        may_occur = (sizes < 3) | _may_occur(group_data, firsts, lasts)  # Few rules then need be compiled.
        usable = np.flatnonzero(has_rule & may_occur)
        ends = np.arange(1, len(group) + 1) * size
        parts = RankedRules(rules.take(usable)).merge(byte_ids[group_data], ends)
        has_two_parts = np.diff(ends, prepend=0) == 2
        lefts = parts[ends[has_two_parts] - 2]
        rights = parts[ends[has_two_parts] - 1]
        formed = group[has_two_parts]
        rules["left"][formed] = lefts
        rules["right"][formed] = rights
        has_rule[formed] = (lefts != no_token) & (rights != no_token)
    return rules[has_rule]


def _may_occur(data: Array, firsts: Array, lasts: Array) -> Array:
    """Tell for each token whether the data has both its first and its last three bytes, given as trigrams."""
    occurs = np.zeros(1 << 24, bool)
    occurs[_trigrams(data)] = True
    return occurs[firsts] & occurs[lasts]


def _trigrams(data: Array) -> Array:
    wide = data.astype(np.int32)
    return wide[:-2] << 16 | wide[1:-1] << 8 | wide[2:]


FORMAT = Format(
    name="tiktoken",
    usual_names=(r".*\.tiktoken",),
    looks_like=_looks_like,
    read=_read,
    check=_check,
    write=_write,
    caveats=_caveats,
    takes_name=True,
)
