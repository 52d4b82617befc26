"""Making LeRobot's pi0-FAST decode through an `ActionProcessor`. Left alone, it inverts FAST's transform itself."""

import functools
import importlib
from typing import Any

from workbench.actions.processor import ActionProcessor
from workbench.support.checks import one_of


def patch_lerobot(*, on_invalid: str | None = None) -> None:
    """Replace `PI0FastPolicy.decode_actions_with_fast`. A policy that has FAST's own processor decodes as before.

    An invalid stream raises, unless the processor was exported with `on_invalid="hold"`. A value given here
    overrules the processor's. LeRobot passes no start, so a stream that does not say where the robot is always raises.

    >>> wb.patch_lerobot()  # doctest: +SKIP
    """
    if on_invalid is not None:
        one_of("on_invalid", on_invalid, ("raise", "hold"))
    policy_class = importlib.import_module("lerobot.policies.pi0_fast.modeling_pi0_fast").PI0FastPolicy
    original = policy_class.decode_actions_with_fast

    @functools.wraps(original)
    def decode(policy: Any, token_ids: Any, time_horizon: int, action_dim: int, *more: Any, **options: Any) -> Any:
        processor = policy.action_tokenizer
        if not isinstance(processor, ActionProcessor):
            return original(policy, token_ids, time_horizon, action_dim, *more, **options)
        # LeRobot asks for the steps that it will execute, but the tokens spell the whole chunk that it trained on.
        n_steps = policy.config.chunk_size
        chunks = processor.decode(token_ids, time_horizon=n_steps, action_dim=action_dim, on_invalid=on_invalid)
        return chunks[:, :time_horizon]

    policy_class.decode_actions_with_fast = decode
