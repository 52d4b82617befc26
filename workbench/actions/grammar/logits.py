"""Keeping a model's generation to streams that decode."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions import masks as cursors
from workbench.actions.grammar.grammar import ChunkGrammar
from workbench.support.arrays import Array
from workbench.support.checks import id_list, whole_number

Scores = TypeVar("Scores")
"""A tensor or an array `[rows, the model's ids]`."""

_MAX_ID = 1 << 24


class ChunkLogitsProcessor:
    """Called as transformers calls a logits processor. It remembers its last call, so use one for each thread."""

    def __init__(
        self, grammar: ChunkGrammar, prompt_length: int, eos_token_id: int, token_ids: ArrayLike | None
    ) -> None:
        n_tokens = len(grammar.table.tokens)
        self._grammar = grammar
        self._prompt_length = whole_number("prompt_length", prompt_length, 0, 2**62)
        self._eos = whole_number("eos_token_id", eos_token_id, 0, _MAX_ID)
        self._model_ids = np.arange(n_tokens) if token_ids is None else _checked_map(token_ids, n_tokens)
        self._own_ids = np.full(max(self._model_ids.max(), self._eos) + 1, -1)
        self._own_ids[self._model_ids] = np.arange(n_tokens)
        if self._own_ids[self._eos] >= 0:
            raise ValueError(
                f"{eos_token_id=} is also the model's id for the action token {self._own_ids[self._eos]}; "
                "pass token_ids= that leave it out"
            )
        self._last = np.zeros((0, 0), np.int64), np.zeros((0, len(grammar.first)), np.int64)

    def allowed(self, input_ids: Any) -> Array:
        """By row and by our id, what may follow. A row that allows nothing is complete, or was already lost."""
        written = input_ids if isinstance(input_ids, np.ndarray) else input_ids.cpu().numpy()
        if written.ndim != 2 or written.shape[1] < self._prompt_length:
            raise ValueError(
                f"input_ids has the shape {written.shape}; expected [rows, at least prompt_length="
                f"{self._prompt_length}]"
            )
        streams = written[:, self._prompt_length :].astype(np.int64, order="C")
        table, first = self._grammar.table, self._grammar.first
        reached = np.empty((len(streams), len(first)), np.int64)
        legal = np.zeros((len(streams), len(table.tokens)), bool)
        cursors.go_on(table, first, self._own_ids, *self._last, streams, reached, legal)
        self._last = streams, reached
        return legal

    def __call__(self, input_ids: Any, scores: Scores) -> Scores:
        given: Any = scores
        if given.shape[-1] < len(self._own_ids):
            raise ValueError(f"the model has {given.shape[-1]:,} ids, but the id {len(self._own_ids) - 1:,} is needed")
        legal = self.allowed(input_ids)
        parts: list[Any] = [legal, self._model_ids, self._last[1][:, cursors.N_LEFT] == 0]
        library: Any = np
        if not isinstance(given, np.ndarray):
            import torch

            library = torch
            parts = [torch.from_numpy(part).to(given.device) for part in parts]
        is_legal, model_ids, is_complete = parts
        masked = library.full_like(given, -np.inf)
        masked[:, model_ids] = library.where(is_legal, given[:, model_ids], -np.inf)
        masked[is_complete, self._eos] = 0  # whatever an earlier processor made of it
        result: Scores = masked
        return result


def _checked_map(token_ids: ArrayLike, n_tokens: int) -> Array:
    ids = id_list(token_ids)
    if len(ids) != n_tokens:
        raise ValueError(f"token_ids has {len(ids):,} ids, but needs the model's id for each of our {n_tokens:,}")
    if len(set(ids)) < n_tokens or not 0 <= min(ids) <= max(ids) <= _MAX_ID:
        raise ValueError(f"token_ids must all differ, and lie from 0 to {_MAX_ID:,}")
    return np.array(ids)
