"""Plotly figures. Each function but `tokens` returns a `Figure`, and none shows anything."""

from workbench.plots.actions import bin_use, footprint, motion, reconstruction, streaming, tiling
from workbench.plots.bars import by_group, candidates, overlap, token_lengths
from workbench.plots.curves import (
    compression,
    compression_by_group,
    coverage,
    rank_frequency,
    rate_distortion,
    transitions,
)
from workbench.plots.tokens import tokens
from workbench.plots.trees import descendants, forest, merge_tree

__all__ = [
    "bin_use",
    "by_group",
    "candidates",
    "compression",
    "compression_by_group",
    "coverage",
    "descendants",
    "footprint",
    "forest",
    "merge_tree",
    "motion",
    "overlap",
    "rank_frequency",
    "rate_distortion",
    "reconstruction",
    "streaming",
    "tiling",
    "token_lengths",
    "tokens",
    "transitions",
]
