"""Whether the two sides of a policy have the same tokenizer.

One *side* is the step of the preprocessor that encodes the training chunks, and the other the policy's own decoding.
FAST's own processor stays in place on both, so that its checkpoints never come to need this package.
"""

import functools
import importlib
import json
from collections.abc import Callable, Mapping
from typing import Any

from workbench.actions.fast_plus.folder import alphabet_and_merges
from workbench.actions.fast_plus.tokenizer import FastPlusTokenizer
from workbench.actions.tokenizer import ActionTokenizer
from workbench.core.tokenizer import saved_files
from workbench.processor import ActionProcessor

OPENING, END = "Action: ", "|"  # LeRobot's text around a chunk's tokens

NAME = "action_tokenizer_name"
STEP = "action_tokenizer_processor"
REACH = "action_reach"  # the key under which a batch says how far from zero normalised actions lie, if that is known
_STAMP = "action_tokenizer_identity"  # the key under which a batch says what its preprocessor encodes with
_MAX_OPEN = 8  # tokenizers whose conversions are remembered


def processor_of(opened: Any) -> ActionProcessor | None:
    """Return our processor for one that LeRobot has opened, or None if that is neither ours nor FAST's."""
    if isinstance(opened, ActionProcessor):
        return opened
    bpe = getattr(opened, "bpe_tokenizer", None)
    return _converted(bpe, opened.scale, opened.min_token) if hasattr(bpe, "backend_tokenizer") else None


@functools.lru_cache(_MAX_OPEN)
def _converted(bpe: Any, scale: float, min_token: int) -> ActionProcessor:
    alphabet, merges = alphabet_and_merges(json.loads(bpe.backend_tokenizer.to_str()))
    return ActionProcessor(FastPlusTokenizer(alphabet, merges, scale=scale, min_token=min_token))


def identity(opened: Any) -> str:
    """Name a processor by all that decides its ids."""
    processor = processor_of(opened)
    return _tokenizer_identity(processor.tokenizer) if processor else type(opened).__name__


@functools.lru_cache(_MAX_OPEN)
def _tokenizer_identity(tokenizer: ActionTokenizer | FastPlusTokenizer) -> str:
    _, identity = saved_files(tokenizer.stand_in if isinstance(tokenizer, FastPlusTokenizer) else tokenizer)
    return f"{tokenizer.scheme} of {tokenizer.vocab_size:,} tokens ({identity})"


def _describe_side(side: Any, n_skipped: int) -> str:
    return f"{identity(side.action_tokenizer)}, from the model's id {first_id(side, n_skipped):,} down"


def text_tokenizer(side: Any) -> Any:
    return side._paligemma_tokenizer  # noqa: SLF001


def first_id(side: Any, n_skipped: int) -> int:
    """Return the model's id for the action token 0. The others lie below it."""
    return text_tokenizer(side).vocab_size - 1 - n_skipped


def stamp(original: Callable[..., Any], step: Any, transition: Any) -> Any:
    """Have each batch carry what the policy must know of its preprocessor."""
    stamped = original(step, transition)
    key = importlib.import_module("lerobot.processor").TransitionKey.COMPLEMENTARY_DATA
    facts = {_STAMP: _describe_side(step, step.fast_skip_tokens), REACH: getattr(step, "reach", None)}
    stamped[key] = (stamped.get(key) or {}) | facts
    return stamped


def check_sides(policy: Any, batch: Mapping[str, Any]) -> None:
    own = _describe_side(policy, policy.config.fast_skip_tokens)
    if batch.get(_STAMP, own) != own:
        raise ValueError(
            f"the preprocessor encodes actions with {batch[_STAMP]}, but the policy decodes them with {own}. Make both "
            f"after patch_lerobot(), the preprocessor by make_pre_post_processors(policy.config, ...), or give its "
            f"step {STEP} the policy's {NAME}"
        )
