"""Plotly figures. Each function returns a `Figure` and never shows it."""

from workbench.plots.actions import bin_use, footprint, motion, rate_distortion, reconstruction, tiling
from workbench.plots.bars import by_group, candidates, overlap, token_lengths
from workbench.plots.curves import compression, coverage, rank_frequency
from workbench.plots.trees import descendants, forest, merge_tree

__all__ = [
    "bin_use",
    "by_group",
    "candidates",
    "compression",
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
    "tiling",
    "token_lengths",
]
