"""Training from recorded floats to an `ActionTokenizer`, in any action scheme."""

import warnings
from typing import Any

from workbench.actions.episodes import as_episodes
from workbench.actions.fast import FastQuantizer
from workbench.actions.quantizer import BaseQuantizer, Quantizer
from workbench.actions.tokenizer import ActionTokenizer, quantized_chunks
from workbench.actions.trainers import FlatBPETrainer, SetBPETrainer
from workbench.core.checks import Array, one_of
from workbench.core.run import Run
from workbench.core.trainer import Engine, Trainer

ACTION_SCHEMES = ("set_bpe", "bpe", "fast")


class ActionTrainer(Trainer[ActionTokenizer]):
    """Quantizes episodes, in chunks of the quantizer's horizon if it has one, and trains a scheme on the cells.

    The quantizer defaults to one fitted with its own defaults. Set-BPE's `spatial_vocab_size` defaults to
    halfway between the atoms and `planned_vocab_size`. In FAST a token may span a whole chunk.
    """

    def __init__(
        self,
        episodes: Any,
        *,
        scheme: str = "set_bpe",
        quantizer: BaseQuantizer | None = None,
        lookahead: int = 8,
        spatial_vocab_size: int | None = None,
        planned_vocab_size: int = 4096,
    ) -> None:
        self._episodes = episodes = as_episodes(episodes)
        kind = FastQuantizer if one_of("scheme", scheme, ACTION_SCHEMES) == "fast" else Quantizer
        self.quantizer: BaseQuantizer = quantizer or kind.fit(episodes)
        if not isinstance(self.quantizer, kind):
            raise ValueError(f"the scheme {scheme!r} takes a {kind.__name__}")
        _, cells, n_clipped = zip(*quantized_chunks(self.quantizer, episodes), strict=True)
        if sum(n_clipped):
            warnings.warn(f"{sum(n_clipped):,} cells of the corpus were clipped to the fitted range", stacklevel=2)
        bins, n_atoms = self.quantizer.bins, sum(self.quantizer.bins)
        self._inner: SetBPETrainer | FlatBPETrainer
        if scheme == "set_bpe":
            halfway = max(n_atoms, (n_atoms + planned_vocab_size) // 2)
            spatial_vocab_size = halfway if spatial_vocab_size is None else spatial_vocab_size
            self._inner = SetBPETrainer(cells, bins=bins, lookahead=lookahead, spatial_vocab_size=spatial_vocab_size)
        else:
            self._inner = FlatBPETrainer(cells, bins=bins, lookahead=len(cells[0]) if scheme == "fast" else lookahead)
        super().__init__(n_atoms, self._inner._settings)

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
