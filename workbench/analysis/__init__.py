"""Tables and numbers from a tokenizer and a corpus. Tables are pandas DataFrames.

Where a function takes `n_merges`, it answers for the tokenizer as it was after that many merges.
"""

from workbench.analysis.comparison import compare, overlap, rate_distortion, sweep
from workbench.analysis.findings import findings
from workbench.analysis.groups import by_group, gini
from workbench.analysis.metrics import compression, coverage, summary, vocabulary
from workbench.analysis.motion import bin_use, errors, motion, tiling
from workbench.analysis.spreadsheet import to_csv
from workbench.analysis.structure import candidates, descendants, examples, merge_tree, replay

__all__ = [
    "bin_use",
    "by_group",
    "candidates",
    "compare",
    "compression",
    "coverage",
    "descendants",
    "errors",
    "examples",
    "findings",
    "gini",
    "merge_tree",
    "motion",
    "overlap",
    "rate_distortion",
    "replay",
    "summary",
    "sweep",
    "tiling",
    "to_csv",
    "vocabulary",
]
