"""Tables, numbers and sentences from a tokenizer and a corpus. Tables are pandas DataFrames.

Where a function takes `n_merges`, it answers as it would for `tokenizer.truncate(n_merges)`.
The corpus of a `SharedTokenizer` is a mapping from its robots to their episodes.
"""

from workbench.analysis.actions import bin_use, errors, motion, tiling
from workbench.analysis.bigrams import bits_per_byte
from workbench.analysis.checks import check
from workbench.analysis.chunks import chunk_costs
from workbench.analysis.comparison import compare, overlap, sharing_costs, sweep, transitions
from workbench.analysis.coverage import coverage, vocabulary
from workbench.analysis.display import to_csv
from workbench.analysis.encodings import dropout_costs, side_by_side, stages
from workbench.analysis.examples import examples
from workbench.analysis.findings import findings
from workbench.analysis.groups import by_group, compression_by_group, gini
from workbench.analysis.metrics import compression, summary
from workbench.analysis.rate_distortion import rate_distortion
from workbench.analysis.retokenization import retokenization
from workbench.analysis.trees import candidates, descendants, merge_tree, replay

__all__ = [
    "bin_use",
    "bits_per_byte",
    "by_group",
    "candidates",
    "check",
    "chunk_costs",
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
