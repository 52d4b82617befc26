"""Applying a SentencePiece model's normalization rules, which its own library does for us."""

import base64
import json
from functools import lru_cache
from typing import Any

import numpy as np

from workbench.support.arrays import Array, byte_array
from workbench.support.extras import import_extra
from workbench.text.pipeline.block import Block


def apply_charsmap(block: Block, charsmap: str, kept: str) -> Block:
    normalizer = _normalizer(charsmap, kept)
    texts = []
    origins = [np.zeros(0, np.int64)]  # by new byte, where the old text starts that it replaces
    for start, segment in zip(block.starts.tolist(), block.segments(), strict=True):
        text = normalizer.normalize(segment)
        texts.append(text)
        own = range(len(text)) if text == segment else normalizer.normalize(segment, with_offsets=True)[1][: len(text)]
        origins.append(start + np.array(own, np.int64))
    return _edited(block, byte_array(b"".join(texts)), np.concatenate(origins))


def _edited(block: Block, new: Array, origins: Array) -> Block:
    """Each stretch from one origin to the next is an edit, unless it is as it was."""
    starts = np.union1d(origins, block.starts)
    stops = np.append(starts[1:], len(block.data))[: len(starts)]
    stretches = np.searchsorted(starts, origins)  # by new byte
    sizes = np.bincount(stretches, minlength=len(starts))
    old_places = origins + np.arange(len(new)) - np.searchsorted(origins, origins)
    is_changed = sizes != stops - starts
    is_changed[stretches[new != block.data.take(old_places, mode="clip")]] = True
    starts = starts[is_changed]
    contents = byte_array(new[is_changed[stretches]].tobytes())
    return block.edited((starts, stops[is_changed]), block.segments_at(starts), contents, sizes[is_changed])


@lru_cache(maxsize=4)
def _normalizer(charsmap: str, kept: str) -> Any:
    """A model that has these rules, and leaves white space to the stages that follow."""
    model = import_extra("sentencepiece.sentencepiece_model_pb2", "sentencepiece").ModelProto()
    model.trainer_spec.model_type = model.trainer_spec.BPE
    model.pieces.add(piece="\ufffd<unk>", type="UNKNOWN")
    for text in json.loads(kept):
        model.pieces.add(piece=text, type="USER_DEFINED")
    spec = model.normalizer_spec
    spec.precompiled_charsmap = base64.b64decode(charsmap)
    spec.add_dummy_prefix = spec.remove_extra_whitespaces = spec.escape_whitespaces = False
    return import_extra("sentencepiece", "sentencepiece").SentencePieceProcessor(model_proto=model.SerializeToString())
