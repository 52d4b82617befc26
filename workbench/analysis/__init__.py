"""Tables and numbers from a tokenizer and a corpus. Tables are pandas DataFrames.

Where a function takes `n_merges`, it answers as it would for `tokenizer.truncate(n_merges)`.
The corpus of a `SharedTokenizer` is a mapping from its robots to their episodes.
"""

from workbench.analysis.changes import retokenization
from workbench.analysis.comparison import compare, overlap, sweep
from workbench.analysis.distortion import bin_use, errors
from workbench.analysis.dropout import dropout_costs
from workbench.analysis.encodings import side_by_side, stages
from workbench.analysis.findings import findings
from workbench.analysis.group_curves import compression_by_group
from workbench.analysis.groups import by_group, gini
from workbench.analysis.metrics import compression, coverage, summary, vocabulary
from workbench.analysis.motion import motion, tiling
from workbench.analysis.occurrences import examples
from workbench.analysis.sharing import sharing_costs
from workbench.analysis.spreadsheet import to_csv
from workbench.analysis.structure import candidates, descendants, merge_tree, replay
from workbench.analysis.superwords import transitions
from workbench.analysis.tradeoff import rate_distortion

__all__ = [
    "bin_use",
    "by_group",
    "candidates",
    "compare",
    "compression",
    "compression_by_group",
    "coverage",
    "descendants",
    "dropout_costs",
    "errors",
    "examples",
    "findings",
    "gini",
    "merge_tree",
    "motion",
    "overlap",
    "rate_distortion",
    "replay",
    "retokenization",
    "sharing_costs",
    "side_by_side",
    "stages",
    "summary",
    "sweep",
    "tiling",
    "to_csv",
    "transitions",
    "vocabulary",
]
