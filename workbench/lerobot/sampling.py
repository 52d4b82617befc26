"""Masks for LeRobot's own sampling loops, as a hook on the head of its network."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from workbench.actions.cells.grammar import ChunkLogitsProcessor
from workbench.lerobot.sides import END, OPENING, first_id, text_tokenizer
from workbench.processor import ActionProcessor, encoder_for


@contextmanager
def masking(policy: Any, processor: ActionProcessor, reach: float | None, on_invalid: str | None) -> Iterator[None]:
    """Keep the policy to whole chunks while it samples one batch."""
    holds = (on_invalid or processor.export_options.get("on_invalid")) == "hold"
    sample = torch.compiler.disable(_MaskedSampler(policy, processor, reach, holds).sample)
    with ExitStack() as hooks:
        for name, module in policy.named_modules():
            if name.endswith("lm_head"):
                hooks.enter_context(module.register_forward_hook(sample))
        yield


class _MaskedSampler:
    """The masks of one batch of chunks, for the output of the network's head.

    LeRobot's loops show a hook no token that they choose. So this chooses as they would, and leaves them no other.
    """

    def __init__(self, policy: Any, processor: ActionProcessor, reach: float | None, holds: bool) -> None:
        self._config = config = policy.config
        self._holds = holds
        text = text_tokenizer(policy)
        self._opening = text.encode(OPENING, add_special_tokens=False)
        encoder = encoder_for(processor.tokenizer, config.chunk_size, config.action_feature.shape[0])
        grammar = encoder.grammar(encoder.checked_horizon(config.chunk_size), reach)
        model_ids = first_id(policy, config.fast_skip_tokens) - np.arange(processor.vocab_size)
        self._masks = ChunkLogitsProcessor(grammar, len(self._opening), text.convert_tokens_to_ids(END), model_ids)
        self._written: list[Any] = []  # the ids `[rows, 1]` of each step

    def sample(self, head: object, inputs: object, logits: Any) -> Any:
        """Take logits `[rows, 1, the model's ids]`, and return some that allow only the chosen token."""
        n_written = len(self._written)
        if n_written < len(self._opening):
            chosen = torch.full((len(logits), 1), self._opening[n_written], device=logits.device)
        else:
            scores = self._masks(torch.cat(self._written, dim=1), logits[:, -1])
            temperature = self._config.temperature
            chosen = (scores / temperature).softmax(-1).multinomial(1) if temperature > 0 else scores.argmax(-1, True)
        self._written.append(chosen)
        if len(self._written) == self._config.max_decoding_steps:
            self._check_is_whole(torch.cat(self._written, dim=1))
        return torch.full_like(logits, -torch.inf).scatter_(-1, chosen[:, None], 0)

    def _check_is_whole(self, written: Any) -> None:
        n_steps = written.shape[1]
        if not self._holds and (n_steps < len(self._opening) or self._masks.allowed(written).any()):
            raise ValueError(
                f"the policy has not finished its chunk after max_decoding_steps={n_steps:,}, where LeRobot would cut "
                f"it. Raise --policy.max_decoding_steps; its max_action_tokens is {self._config.max_action_tokens:,}"
            )
