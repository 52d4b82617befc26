"""Training from recorded floats to an `ActionTokenizer`, in any action scheme."""

from typing import Any, Self

import numpy as np

from workbench.actions.episodes import as_episodes
from workbench.actions.quantizers.levels import BaseQuantizer
from workbench.actions.tokenizer import ActionTokenizer, quantized_chunks
from workbench.actions.trainers.on_cells import FlatBPETrainer, SetBPETrainer
from workbench.core.run import Run
from workbench.core.trainer import Engine, Trainer
from workbench.support.checks import Array
from workbench.support.warnings import warn

ACTION_SCHEMES = ("set_bpe", "bpe", "fast")


class ActionTrainer(Trainer[ActionTokenizer]):
    """Quantizes episodes, in chunks of the quantizer's horizon if it has one, and trains a scheme on the cells.

    Made by `make_trainer`. Set-BPE's `spatial_vocab_size` defaults to halfway between the atoms and
    `planned_vocab_size`. In FAST a token may span a whole chunk.
    """

    def __init__(
        self,
        episodes: Any,
        quantizer: BaseQuantizer,
        scheme: str,
        *,
        lookahead: int = 8,
        spatial_vocab_size: int | None = None,
        planned_vocab_size: int = 4096,
    ) -> None:
        self._episodes, self.quantizer = as_episodes(episodes), quantizer
        self._has_default_phases = scheme == "set_bpe" and spatial_vocab_size is None
        _, cells, clipped = zip(*quantized_chunks(quantizer, self._episodes), strict=True)
        if n_clipped := int(np.sum(clipped)):
            warn(f"{n_clipped:,} cells of the corpus were clipped to the fitted range")
        bins, n_atoms = self.quantizer.bins, sum(self.quantizer.bins)
        self._inner: SetBPETrainer | FlatBPETrainer
        if scheme == "set_bpe":
            halfway = max(n_atoms, (n_atoms + planned_vocab_size) // 2)
            spatial_vocab_size = halfway if spatial_vocab_size is None else spatial_vocab_size
            self._inner = SetBPETrainer(cells, bins=bins, lookahead=lookahead, spatial_vocab_size=spatial_vocab_size)
        else:
            self._inner = FlatBPETrainer(cells, bins=bins, lookahead=len(cells[0]) if scheme == "fast" else lookahead)
        super().__init__(n_atoms, self._inner._settings)

    def train(self, vocab_size: int) -> Self:
        super().train(vocab_size)
        if self._has_default_phases and self.n_merges and not self._rules["offset"][: self.n_merges].any():
            warn(
                f"no merge is temporal yet: the spatial phase lasts up to {self._settings['spatial_vocab_size']:,} "
                f"tokens. To stop at {vocab_size:,}, pass planned_vocab_size={vocab_size}"
            )
        return self

    def _new_engine(self) -> Engine:
        return self._inner._new_engine()

    def _corpus(self) -> Any:
        return self._episodes

    def _hash_corpus(self) -> str:
        return self._inner._hash_corpus()

    def _as_rule(self, left: int, right: int, offset: int) -> tuple[int, int, int]:
        return self._inner._as_rule(left, right, offset)

    def _build(self, rules: Array, run: Run) -> ActionTokenizer:
        return ActionTokenizer(self.quantizer, self._inner._build(rules, run))
