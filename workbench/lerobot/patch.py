"""`patch_lerobot`, which makes LeRobot's pi0-FAST train and act on one tokenizer, and write only whole chunks."""

import functools
import importlib
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from workbench.lerobot.checkpoints import check_has_learned, make_policy, open_pipelines, open_policy
from workbench.lerobot.sides import END, OPENING, REACH, check_sides, processor_of, stamp, text_tokenizer
from workbench.support.checks import one_of

_OPEN_PIPELINES = "make_pi0_fast_pre_post_processors_from_pretrained"


def patch_lerobot(*, on_invalid: str | None = None) -> None:
    """Mend LeRobot's pi0-FAST, for our processors and for FAST's own. Call it before training, and before acting.

    Training and decoding then both use the tokenizer that was named, or else the checkpoint's own copy, and a policy
    whose two sides differ is refused. Sampling is masked, so that each chunk is whole, and FAST+ writes no coefficient
    far beyond the dataset's range. A chunk that LeRobot would cut, in training or in sampling, raises.

    `on_invalid` overrules the processor's choice of "raise" or "hold" for a stream that is broken all the same.
    LeRobot passes no start, so a stream that does not say where the robot is always raises.

    >>> wb.patch_lerobot()  # doctest: +SKIP
    """
    if on_invalid is not None:
        one_of("on_invalid", on_invalid, ("raise", "hold"))
    policy = importlib.import_module("lerobot.policies.pi0_fast.modeling_pi0_fast").PI0FastPolicy
    pipelines = importlib.import_module("lerobot.policies.pi0_fast.processor_pi0_fast")
    _wrap(policy, "forward", _learn)
    _wrap(policy, "predict_action_chunk", functools.partial(_predict, on_invalid))
    _wrap(policy, "decode_actions_with_fast", functools.partial(_decode, on_invalid))
    _wrap(pipelines.ActionTokenizerProcessorStep, "__call__", stamp)
    _wrap(pipelines.ActionTokenizerProcessorStep, "_tokenize_action", _encode)
    if hasattr(pipelines, _OPEN_PIPELINES):  # Before 0.7.1 there is no such call, and sides that differ are refused.
        _wrap(pipelines, _OPEN_PIPELINES, open_pipelines)
        _wrap(policy, "from_pretrained", open_policy)
        _wrap(policy, "__init__", make_policy)


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Have a function call `wrapper(original, ...)`, in place of any wrapper of an earlier patch."""
    present = vars(owner)[name]
    is_of_class = isinstance(present, classmethod)
    function = present.__func__ if is_of_class else present
    original = getattr(function, "unpatched", function)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    wrapped.unpatched = original  # type: ignore[attr-defined]
    setattr(owner, name, classmethod(wrapped) if is_of_class else wrapped)


# Training


def _learn(original: Callable[..., Any], policy: Any, batch: Any, *args: Any, **kwargs: Any) -> Any:
    check_sides(policy, batch)
    policy.learned = None
    return original(policy, batch, *args, **kwargs)


def _encode(original: Callable[..., Any], step: Any, action: Any) -> Any:
    """Raise for a chunk that was cut. Only one that fills its row can have been."""
    encoded = original(step, action)
    _, is_token, *_ = encoded
    if is_token[..., -1].any():
        text = text_tokenizer(step)
        n_around = 1 + len(text.encode(OPENING, add_special_tokens=False)) + len(text.encode(END))
        n_tokens = n_around + max(map(len, step.action_tokenizer(action.cpu())))
        if n_tokens > step.max_action_tokens:
            raise ValueError(
                f"a chunk takes {n_tokens:,} tokens, {n_around} of them LeRobot's own, and would be cut at "
                f"max_action_tokens={step.max_action_tokens:,}. Set --policy.max_action_tokens and "
                f"--policy.max_decoding_steps to at least the "
                f"longest_tokens of workbench.analysis.chunk_costs plus {n_around}, or take a shorter chunk_size"
            )
    return encoded


# Acting


def _predict(on_invalid: str | None, original: Callable[..., Any], policy: Any, batch: Any, **kwargs: Any) -> Any:
    from workbench.lerobot.sampling import masking  # It imports torch.

    check_sides(policy, batch)
    check_has_learned(policy)
    processor = processor_of(policy.action_tokenizer)
    with masking(policy, processor, batch.get(REACH), on_invalid) if processor else nullcontext():
        return original(policy, batch, **kwargs)


def _decode(
    on_invalid: str | None,
    original: Callable[..., Any],
    policy: Any,
    token_ids: Any,
    time_horizon: int,
    action_dim: int,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """LeRobot asks for the steps that it will execute, but the tokens spell the whole chunk that it trained on."""
    processor = processor_of(policy.action_tokenizer)
    if processor is None:
        return original(policy, token_ids, time_horizon, action_dim, *args, **kwargs)
    n_steps = policy.config.chunk_size
    chunks = processor.decode(token_ids, time_horizon=n_steps, action_dim=action_dim, on_invalid=on_invalid)
    return chunks[:, :time_horizon]
