"""Rank files: a token in base64 and its rank on each line. The merges follow from the ranks."""

import binascii
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from workbench.support.messages import warn
from workbench.text.definition import Definition
from workbench.text.formats import beside, ranks, reading, sniffing, writing
from workbench.text.formats.known_ranks import KNOWN_RANKS, KnownRanks
from workbench.text.pipeline.added_tokens import asked_for
from workbench.text.pipeline.normalizers import normalizers_of

FILES = (r".*\.tiktoken",)


def looks_like(head: bytes) -> bool:
    base64_text = r"(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}"
    return sniffing.lines_match(rf"{base64_text}[ \t]+[0-9]+", sniffing.first_lines(head))


def check(definition: Definition) -> None:
    writing.refuse_characters(definition)
    writing.check_bare(definition)
    splitter = definition.pipeline.splitter
    if splitter.steps and splitter.pattern is None:
        raise ValueError(f"tiktoken takes one pattern, not {splitter}, so ids would change")
    vocabulary = definition.vocabulary
    if unreachable := definition.piece_encoder.unreachable():
        raise ValueError(
            f"tiktoken would use {len(unreachable):,} tokens that this tokenizer never does, such as "
            f"{vocabulary.labels(unreachable[:1])[0]!r:.60}, so ids would change"
        )
    rules = ranks.recover_rules(vocabulary.tokens)
    recovered = rules[["left", "right"]].tolist()
    firing = set(recovered)
    own = [pair for pair in vocabulary.rules[["left", "right"]].tolist() if pair in firing]
    gains_shortcuts = not definition.piece_encoder.has_shortcuts and ranks.has_unmade(vocabulary.tokens, rules)
    if own != recovered or gains_shortcuts:
        raise ValueError(
            "tiktoken merges in the order of the ids, which is not this tokenizer's merge order, so ids would change"
        )


def write(definition: Definition, name: str) -> writing.Written:
    notes = writing.left_out_of_bare(definition)
    pattern = definition.pipeline.splitter.pattern
    if pattern and not pattern.name:
        notes.append("is read by a library that drops any text that your pattern misses")
    else:
        text = pattern.text if pattern else "(?s).+"
        notes[0] += f" (for tiktoken, pat_str={text!r})"
    return writing.Written({f"{name}.tiktoken": _content(definition.vocabulary.tokens)}, notes)


def read(path: Path, given: reading.Given) -> Definition:
    """What the caller gives wins over the settings beside the file, and they over what is known of it."""
    tokens = reading.token_table(_entries(path), lambda text: text.encode("latin-1"))
    known = _recognise(tokens)
    whole = given
    if known and not given.states_split:
        whole = whole._replace(split=known.split)
    if not given.states_tokens:
        whole = whole._replace(special_tokens=asked_for(_special_ids(known, beside.stated_ids(path, given))))

    def amend(bare: Definition) -> Definition:
        return beside.amended(_with_known(bare, known, given) if known else bare, path, given, is_known=bool(known))

    rules = ranks.recover_rules(tokens)
    ignore_merges = ranks.has_unmade(tokens, rules)
    definition = reading.assemble(tokens, rules.tolist(), whole, ignore_merges=ignore_merges, amend=amend)
    if not known and not given.states_split and definition.pipeline.template is None:  # nothing beside it told more
        warn(
            f"{path} is no rank file that we know, and such files hold no split. Its tokens all fit GPT-2's, so "
            "'gpt2' is assumed; pass its model's split= and special_tokens= to be sure"
        )
    return definition


def _special_ids(known: KnownRanks | None, stated: Mapping[str, int]) -> dict[str, int]:
    taken = set(stated.values())
    usual = known.special_tokens if known else {}
    return {**{text: id for text, id in usual.items() if id not in taken}, **stated}


def _with_known(definition: Definition, known: KnownRanks, given: reading.Given) -> Definition:
    """The normalizer goes with the model's own split, and the roles and the template with its own special tokens."""
    pipeline = definition.pipeline
    added_ids = definition.vocabulary.added
    if known.normalizer and pipeline.split == known.split:
        added = tuple(token._replace(normalized=True) for token in pipeline.added)  # the whole text is normalized first
        pipeline = replace(pipeline, added=added, normalizers=normalizers_of(known.normalizer))
    if given.states_tokens:
        _check_listed_ids(added_ids, known, given)
    else:
        roles = {role: text for role, text in known.roles.items() if text in added_ids}
        pipeline = replace(pipeline, roles=roles).wrapping_in(bos=roles.get("bos"), eos=None)
    return replace(definition, pipeline=pipeline)


def _check_listed_ids(added: Mapping[str, int], known: KnownRanks, given: reading.Given) -> None:
    """Tokens in a list are numbered in their order, which is right if the list is the model's whole one."""
    if len(added) >= len(known.special_tokens):
        return
    listed = {text: id for text, id in added.items() if text not in given.special_tokens.ids}
    for text, id in listed.items():
        if (own_id := known.special_tokens.get(text, id)) != id:
            raise ValueError(
                f"{text!r:.60} would get the id {id}, but has {own_id} in {known.name}; give special_tokens= as a map "
                "to ids, or leave it out to get the model's own"
            )
    if others := [text for text in listed if text not in known.special_tokens]:
        warn(
            f"{others[0]!r:.60} gets the id {listed[others[0]]}, which is not its id in {known.name}; leave out "
            "special_tokens= to get the model's own, and add others with with_special_tokens"
        )


def _entries(path: Path) -> Iterator[tuple[str, int]]:
    """Each token, with a character for each byte, and its rank."""
    for place, line in reading.numbered_lines(path):
        if line.startswith("= "):
            raise ValueError(
                f"{place} is an empty token, as in Whisper's multilingual file, which does not tell one model's "
                "special tokens from another's; open the model itself, such as openai/whisper-tiny"
            )
        try:
            text, rank = line.split()
            yield binascii.a2b_base64(text, strict_mode=True).decode("latin-1"), int(rank)
        except ValueError:
            raise ValueError(f"{place}: expected a token in base64, a space and a rank, not {line!r:.80}") from None


def _recognise(tokens: Mapping[int, bytes]) -> KnownRanks | None:
    """By the tokens and their ranks, so that other line ends do not matter."""
    for known in KNOWN_RANKS:
        if known.n_ranks == len(tokens) and known.sha256 == hashlib.sha256(_content(tokens)).hexdigest():
            return known
    return None


def _content(tokens: Mapping[int, bytes]) -> bytes:
    return b"".join(b"%b %d\n" % (binascii.b2a_base64(tokens[id], newline=False), id) for id in sorted(tokens))
