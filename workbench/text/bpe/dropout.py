"""BPE-dropout (Provilkov et al., 2020): encoding that passes over each possible merge by chance.

A piece's draws follow from the seed, its text's place in the batch and its own in the text, so threads change nothing.
"""

import random
from collections.abc import Iterable
from numbers import Real

import numpy as np

from workbench.kernels.pair_encoding import CHANCE_BITS, merge_with_dropout, scratch_for
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.messages import InputError, Setting
from workbench.support.threads import batched, map_on_cores
from workbench.support.utf8 import utf8_texts
from workbench.text.encoder import JoinedIds, TextEncoder, collect_rows
from workbench.text.piece_encoder import PieceEncoder
from workbench.text.pipeline.block import END_OF_TEXT, Block
from workbench.text.pipeline.pipeline import BLOCK_BYTES
from workbench.text.pipeline.pre_tokenizers import PreTokenizer
from workbench.text.pipeline.stage import apply_stages

_WORDS = PreTokenizer.of("gpt2")


def encode_with_dropout(
    encoder: TextEncoder, texts: Iterable[str | bytes], special: bool, dropout: object, seed: int | None
) -> list[Array]:
    """Return one int32 array of ids for each text, using all cores."""
    if not isinstance(dropout, Real) or isinstance(dropout, bool) or not 0 <= float(dropout) <= 1:
        raise InputError(Setting("dropout"), f" is a chance, from 0 to 1, not {dropout!r:.60}")
    chance = round(float(dropout) * 2**CHANCE_BITS)
    draws = random if seed is None else random.Random(whole_number(Setting("seed"), seed, 0, 2**128))
    first_key = draws.getrandbits(62)
    piece_encoder = encoder.definition.piece_encoder
    rules = piece_encoder.rules
    spans_words = not encoder.vocabulary.alphabet.has_affixes and encoder.pipeline.joins_words

    def encode(batch: list[tuple[int, bytes]]) -> JoinedIds:
        block = encoder.pipeline.pieces([text for _, text in batch], special=special)
        if spans_words:
            block = _cut_between_words(block, piece_encoder)
        ends = block.ends.copy()
        ids = piece_encoder.atoms(block.data, ends)
        scratch = scratch_for(int(np.diff(ends, prepend=0).max(initial=0)))
        keys = first_key + _piece_keys(block, first_text=batch[0][0])
        n_ids = merge_with_dropout(ids, ends, rules.table, rules.made, rules.turns, scratch, chance, keys)
        return JoinedIds.of(block, ids[:n_ids].copy(), ends, encoder.definition.added_ids)

    batches = batched(enumerate(utf8_texts(texts)), lambda numbered: len(numbered[1]), BLOCK_BYTES)
    return collect_rows(map_on_cores(encode, batches), texts)


def _cut_between_words(block: Block, piece_encoder: PieceEncoder) -> Block:
    """Cut the block wherever a word and a token of its plain encoding end together. That changes no plain id.

    A merge that is passed over is tried again after every other merge of its piece, so in a long piece nearly all
    would happen in the end.
    """
    _, spans = piece_encoder.encode_with_spans(block.data, block.ends.copy())
    word_ends = apply_stages(_WORDS.steps, block).ends
    return block.cut_at(np.intersect1d(word_ends, spans[:, 1]))


def _piece_keys(block: Block, first_text: int) -> Array:
    """Return the key of each piece's draws: its text's number, in the bits above its own number in that text."""
    edges = np.concatenate([[0], block.segments_at(block.marks.places[block.marks.numbers == END_OF_TEXT])])
    texts = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    places_in_text = np.arange(len(texts)) - edges[texts]
    return ((first_text + texts) << 32) + places_in_text
