"""Which tokenizer the two sides of a policy open, and whether they agree.

One *side* is the step of the preprocessor that encodes the training chunks, and the other the policy's own decoding.
FAST's own processor stays in place on both, so that its checkpoints never come to need this package.
"""

import functools
import importlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from workbench.actions.fast_plus.folder import alphabet_and_merges
from workbench.actions.fast_plus.tokenizer import FastPlusTokenizer
from workbench.actions.tokenizer import ActionTokenizer
from workbench.core.tokenizer import saved_files
from workbench.processor import ActionProcessor

OPENING, END = "Action: ", "|"  # LeRobot's text around a chunk's tokens

_NAME = "action_tokenizer_name"
_STEP = "action_tokenizer_processor"
_COPY = "action_tokenizer"  # the folder in which a checkpoint keeps the tokenizer that it was trained on
_STAMP = "action_tokenizer_identity"  # the key under which a batch says what its preprocessor encodes with
_MAX_OPEN = 8  # tokenizers whose conversions are remembered


# Which tokenizer to open


def _find_tokenizer(config: Any, checkpoint: object, revision: str | None) -> tuple[str, str | None]:
    """Return the tokenizer for both sides, and the checkpoint's copy of the one that it was trained on, if it has one.

    The copy stands for the name that the checkpoint stores, whatever has become of that folder since.
    """
    name = config.action_tokenizer_name
    folder = _checkpoint_folder(checkpoint, revision) if checkpoint else None
    if folder is None or not (folder / _COPY).is_dir():
        return name, None
    own = str(folder / _COPY)
    is_stored = name == json.loads((folder / "config.json").read_bytes()).get(_NAME)
    return own if is_stored and not _is_named_anew() else name, own


def _checkpoint_folder(checkpoint: object, revision: str | None) -> Path:
    """Return where a checkpoint lies. Of one on the hub, only its configuration and its tokenizer are fetched."""
    if Path(str(checkpoint)).is_dir():
        return Path(str(checkpoint)).absolute()
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(str(checkpoint), revision=revision, allow_patterns=["config.json", f"{_COPY}/*"]))


def _is_named_anew() -> bool:
    """Tell whether the command names a tokenizer. One that resumes a run may only repeat that run's flags."""
    parser = importlib.import_module("lerobot.configs.parser")
    return parser.parse_arg(f"policy.{_NAME}") is not None and parser.parse_arg("resume") not in ("true", "True")


def make_policy(original: Callable[..., None], policy: Any, config: Any, *args: Any, **kwargs: Any) -> None:
    name = config.action_tokenizer_name
    source, own = _find_tokenizer(config, config.pretrained_path, config.pretrained_revision)
    config.action_tokenizer_name = source
    try:
        original(policy, config, *args, **kwargs)
    finally:
        config.action_tokenizer_name = name  # Later checkpoints store this, and must not depend on the earlier one.
    policy.former_tokenizer = None if own == source else own  # what its weights know, until it is trained


def open_pipelines(original: Callable[..., Any], config: Any, pretrained_path: object, **kwargs: Any) -> Any:
    """LeRobot takes all these from the checkpoint's preprocessor, whatever the policy's configuration says."""
    source, _ = _find_tokenizer(config, pretrained_path, kwargs.get("revision"))
    ours = {_NAME: source, "max_action_tokens": config.max_action_tokens, "fast_skip_tokens": config.fast_skip_tokens}
    overrides = dict(kwargs.pop("preprocessor_overrides", None) or {})
    overrides[_STEP] = ours | overrides.get(_STEP, {})
    return original(config, pretrained_path, preprocessor_overrides=overrides, **kwargs)


# Whether the two sides agree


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


def _identity(opened: Any) -> str:
    """Name a processor by all that decides its ids."""
    processor = processor_of(opened)
    return _tokenizer_identity(processor.tokenizer) if processor else type(opened).__name__


@functools.lru_cache(_MAX_OPEN)
def _tokenizer_identity(tokenizer: ActionTokenizer | FastPlusTokenizer) -> str:
    _, identity = saved_files(tokenizer.stand_in if isinstance(tokenizer, FastPlusTokenizer) else tokenizer)
    return f"{tokenizer.scheme} of {tokenizer.vocab_size:,} tokens ({identity})"


def _describe_side(side: Any, n_skipped: int) -> str:
    return f"{_identity(side.action_tokenizer)}, from the model's id {first_id(side, n_skipped):,} down"


def text_tokenizer(side: Any) -> Any:
    return side._paligemma_tokenizer  # noqa: SLF001


def first_id(side: Any, n_skipped: int) -> int:
    """Return the model's id for the action token 0. The others lie below it."""
    return text_tokenizer(side).vocab_size - 1 - n_skipped


def stamp(original: Callable[..., Any], step: Any, transition: Any) -> Any:
    stamped = original(step, transition)
    key = importlib.import_module("lerobot.processor").TransitionKey.COMPLEMENTARY_DATA
    stamped[key] = (stamped.get(key) or {}) | {_STAMP: _describe_side(step, step.fast_skip_tokens)}
    return stamped


def check_sides(policy: Any, batch: Mapping[str, Any]) -> None:
    own = _describe_side(policy, policy.config.fast_skip_tokens)
    if batch.get(_STAMP, own) != own:
        raise ValueError(
            f"the preprocessor encodes actions with {batch[_STAMP]}, but the policy decodes them with {own}. Make both "
            f"after patch_lerobot(), the preprocessor by make_pre_post_processors(policy.config, ...), or give its "
            f"step {_STEP} the policy's {_NAME}"
        )


def check_was_trained(policy: Any) -> None:
    """Refuse to act on another tokenizer than the weights know."""
    if former := getattr(policy, "former_tokenizer", None):
        from transformers import AutoProcessor

        known = _identity(AutoProcessor.from_pretrained(former, trust_remote_code=policy.config.trust_remote_code))
        if known != (named := _identity(policy.action_tokenizer)):
            raise ValueError(
                f"the checkpoint was trained on {known}, but {policy.config.action_tokenizer_name} holds {named}. "
                f"Leave --policy.{_NAME} out to use the checkpoint's own, or fine-tune it first"
            )
        policy.former_tokenizer = None
