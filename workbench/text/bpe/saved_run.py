"""What the record of a BPE run has beyond that of any run, and how that is saved and checked.

Its extras are:
    first_split   for superwords, the split of the first phase, which the tokenizer no longer has
    digits        for superwords, the wide split's rule for digits
    parallel      for a run that is balanced on a parallel text, a `Parallel` for each phase
    later_tokens  the kind of each special token that was added after the run began
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from workbench.core.run import Phase, Run, Settings
from workbench.support.arrays import Array
from workbench.support.checks import one_of, whole_number
from workbench.support.messages import ConfigError
from workbench.text.counts.piece_counts import PieceCounts, fingerprint_of
from workbench.text.pipeline.pre_tokenizers import PreTokenizer

Groups = Mapping[str, PieceCounts]

Parallel = Groups | str | None
"""The parallel text of one phase: its counts by training group, or None if it is the training text itself.

A saved run holds only the fingerprint of those counts, since they would give the text away.
"""

PARALLEL = "parallel"
"""The setting `balance` of a run that is judged by a parallel text."""

_DIGIT_RUNS = (
    r"\p{N}{1,3}",  # the paper's rule
    r"\p{N}",
    r"\p{N}{1,2}",
    r"\p{N}{1,4}",
    r"\p{N}+",
    r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))",  # in threes from the right
)
DIGIT_RULES = (*_DIGIT_RUNS, *(f" ?{run}" for run in _DIGIT_RUNS))


def two_phases(settings: Settings, n_word_merges: int, n_merges: int) -> tuple[Phase, Phase]:
    """Divide the steps of a run that has superwords."""
    size = settings["superwords_from"]
    words = Phase("words", n_word_merges, settings)
    return words, Phase("superwords", n_merges - n_word_merges, {}, size if type(size) is int else None)


def fingerprint_of_groups(groups: Groups) -> str:
    by_name = {name: fingerprint_of(pieces) for name, pieces in groups.items()}
    return hashlib.sha256(json.dumps(by_name, sort_keys=True).encode()).hexdigest()[:16]


def without_text(parallel: Sequence[Parallel]) -> list[str | None]:
    """Return the parallel text of each phase as a saved run holds it."""
    return [fingerprint_of_groups(each) if isinstance(each, Mapping) else each for each in parallel]


def lacks_parallel(run: Run) -> bool:
    """Tell whether the run must be given its parallel text again before it can resume."""
    return any(isinstance(parallel, str) for parallel in run.extras.get("parallel", ()))


def describe_run(run: Run) -> dict[str, Any]:
    saved = run.to_json()
    saved["settings"]["extends"] = run.n_base_merges is not None
    if len(run.phases) > 1:
        saved["n_word_merges"] = run.phases[0].n_merges
    if "parallel" in run.extras:
        saved["kept"]["parallel"] = without_text(run.extras["parallel"])
    return saved


def restore_run(saved: Any, rules: Array) -> Run | None:
    """Read what `describe_run` saved, trusting nothing in it. `rules` are all those of the tokenizer."""
    run = Run.from_json(saved, rules)
    if run is None:
        return None
    if "superwords_from" in run.settings:
        PreTokenizer.from_json(run.extras["first_split"])
        one_of("run.kept.digits", run.extras["digits"], DIGIT_RULES)
        n_word_merges = whole_number("run.n_word_merges", saved["n_word_merges"], 0, run.n_merges)
        run = replace(run, phases=two_phases(run.settings, n_word_merges, run.n_merges))
    if run.settings.get("balance") == PARALLEL:
        parallel = run.extras["parallel"]
        if len(parallel) != len(run.phases) or not all(map(_is_parallel, parallel)):
            raise ConfigError(f"run.kept.parallel must hold a fingerprint for each phase, not {parallel!r:.60}")
    return run


def _is_parallel(phase: object) -> bool:
    if isinstance(phase, Mapping):
        return all(isinstance(group, PieceCounts) for group in phase.values())
    return isinstance(phase, str | None)
