"""Training on a corpus's groups: by weights, or by parity-aware BPE (Foroutan et al., 2025).

Weights and a temperature only multiply each group's counts. Under `balance`, each step serves the group that is worst
off, as judged by its number of tokens on a parallel text, or else by a ratio that is given for it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from workbench.core.run import Run, Settings
from workbench.core.task import Engine
from workbench.files.column_names import listed
from workbench.kernels.pair_sequences import Sequences
from workbench.kernels.pair_training import Symbols
from workbench.kernels.parity_training import ParityEngine, Part
from workbench.support.arrays import grown
from workbench.support.checks import whole_number
from workbench.support.messages import ConfigError, InputError, Setting
from workbench.text.bpe.engine import GPT2_RANKS, Groups, InitialTokens, fingerprint_of_groups
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.counts.counting import count_groups
from workbench.text.counts.piece_counts import PieceCounts
from workbench.text.counts.weights import checked_by_group, checked_number, groups_meant
from workbench.text.pieces.mixing import Mix, mix_of
from workbench.text.pipeline.pipeline import Pipeline

PARALLEL = "parallel"
"""The setting `balance` of a run that is judged by a parallel text."""

Parallel = Groups | str | None
"""The parallel text of one phase: its counts by training group, or None if it is the training text itself.

A saved run holds only the fingerprint of those counts, since they would give the text away.
"""

_BALANCE = Setting("balance")
_MAX_TEMPERATURE = 10


def parity_engine(tokens: InitialTokens, training: Groups, parallel: Parallel) -> Engine:
    """Make the engine of a balanced run. The order of the `training` groups breaks ties between them."""
    judging = [parallel[name] for name in training] if isinstance(parallel, Mapping) else []
    texts = [pieces.counted for pieces in [*training.values(), *judging]]
    sequences = Sequences(sum(len(counted.data) for counted in texts))
    codes = tokens.waiting["right"]
    parts = []
    for counted in texts:
        n_before = sequences.n_weighted_atoms
        tokens.add_to(sequences, counted)
        n_bytes = int(np.dot(np.diff(counted.ends, prepend=0), counted.counts))
        char_counts = grown(tokens.character_counts(counted), codes.max() + 1)[codes] if len(codes) else codes
        parts.append(Part(sequences.n_cells, max(sequences.n_weighted_atoms - n_before, 1), n_bytes, char_counts))
    symbols = _symbols(tokens)
    engine = ParityEngine(
        sequences,
        symbols,
        parts,
        n_groups=len(training),
        ratios=_ratios(tokens.settings, list(training)),
        char_savings=(symbols.sizes[tokens.waiting["id"]] - 1) * tokens.has_bytes,
        min_count=tokens.settings["min_frequency"] or 1,
    )
    return tokens.guarded(engine)


def _symbols(tokens: InitialTokens) -> Symbols:
    """Describe the tokens to the kernel. The parity trainer of tokenizers has a rule of its own for ties."""
    symbols = tokens.symbols()
    if tokens.settings["ties"] != "huggingface":
        return symbols
    spellings = tokens.spellings()
    if tokens.alphabet.is_byte_level:  # It takes the greatest pair as GPT-2's alphabet spells it.
        ranks = bytes(GPT2_RANKS.tolist())
        spellings = [spelling.translate(ranks) for spelling in spellings]
    return symbols._replace(tie_ranks=None, spellings=spellings)


def parse_balance(balance: object) -> tuple[object, TextCorpus | None]:
    """Divide a caller's `balance` into the run's setting and its parallel corpus, if it is one."""
    is_ratios = isinstance(balance, Mapping) and all(isinstance(value, Real) for value in balance.values())
    return (balance, None) if is_ratios else (PARALLEL, as_corpus(balance))


def checked_group_settings(weights: object, temperature: object, balance: object) -> dict[str, Any]:
    """Check those of the three settings that are given."""
    settings: dict[str, Any] = {}
    if weights is not None:
        settings["weights"] = checked_by_group("weights", weights, allows_zero=True)
    if temperature is not None:
        settings["temperature"] = checked_number("temperature", temperature, allows_zero=True)
        whole_number(Setting("temperature"), int(settings["temperature"]), 0, _MAX_TEMPERATURE)
    if balance is None:
        return settings
    if settings:
        reason = " lets each group choose by its own counts, so it takes no "
        raise InputError(_BALANCE, reason, Setting("weights"), " or ", Setting("temperature"))
    return {"balance": PARALLEL if balance == PARALLEL else checked_by_group("balance", balance, allows_zero=False)}


def fit_to_groups(settings: Settings, groups: Groups) -> Mix | None:
    """Check that the settings fit a corpus's groups. Return the mix of their counts, or None if they are balanced."""
    if "balance" in settings:
        _ratios(settings, list(groups))
        return None
    return mix_of(groups, settings.get("weights", {}), settings.get("temperature"))


def _ratios(settings: Settings, groups: Sequence[str]) -> list[float]:
    """Return the ratio of each group, or none if the groups are judged by a parallel text."""
    ratios = settings["balance"]
    return [] if ratios == PARALLEL else [ratios[name] for name in _matched(list(ratios), groups)]


def _matched(given: Sequence[str], groups: Sequence[str]) -> list[str]:
    """Return, for each training group, the given name that means it."""
    if len(groups) < 2:
        raise InputError(_BALANCE, f" needs at least two groups, but the corpus has only {listed(groups)}")
    by_group: dict[str, str] = {}
    for name in given:
        stem = name if name in groups else name.partition(".")[0]  # The parallel corpus may be in other kinds of file.
        meant = groups_meant("balance", stem, groups)
        if len(meant) > 1 or meant[0] in by_group:
            raise InputError(_BALANCE, f"'s group {name!r:.60} is ambiguous: it may be {listed(meant)}")
        by_group[meant[0]] = name
    if lacking := [group for group in groups if group not in by_group]:
        raise InputError(_BALANCE, f" lacks the groups {listed(lacking)}; it must have every group of the corpus")
    return [by_group[group] for group in groups]


def check_parallel(corpus: TextCorpus) -> None:
    """Refuse groups that have neither equally many documents nor equally many lines."""
    n_documents = Counter[str]()
    n_lines = Counter[str]()
    for group, text, is_last in corpus.contents.fragments():
        n_documents[group] += is_last
        n_lines[group] += text.count("\n") + (is_last and not text.endswith("\n"))
    has_equal_documents = len(set(n_documents.values())) == 1 and min(n_documents.values()) > 1
    if not has_equal_documents and len(set(n_lines.values())) > 1:
        (longest, most), *_, (shortest, least) = n_lines.most_common()
        raise InputError(
            _BALANCE,
            f"'s groups are not parallel: {longest!r} has {most:,} lines and {shortest!r} has {least:,}. "
            "Give the same text in every language, or ratios in its place",
        )


def count_parallel(corpus: TextCorpus, pipelines: Sequence[Pipeline], training: Groups) -> list[Parallel]:
    """Count a parallel corpus under the pipeline of each phase."""
    first = _count_as(training, corpus, pipelines[0])
    if fingerprint_of_groups(first) == fingerprint_of_groups(training):
        return [None] * len(pipelines)
    return [first, *(_count_as(training, corpus, pipeline) for pipeline in pipelines[1:])]


def _count_as(training: Groups, corpus: TextCorpus, pipeline: Pipeline) -> Groups:
    """Count a corpus's groups, under the names and in the order of the training groups."""
    counted = count_groups(corpus.contents, pipeline)
    names = _matched(list(counted), list(training))
    groups = {group: counted[name] for group, name in zip(training, names, strict=True)}
    if empty := [name for name, pieces in groups.items() if not len(pieces)]:
        raise InputError(_BALANCE, f"'s groups are not parallel: {listed(empty)} has no text")
    return groups


def without_text(parallel: Sequence[Parallel]) -> list[str | None]:
    """Return the parallel text of each phase as a saved run holds it."""
    return [fingerprint_of_groups(each) if isinstance(each, Mapping) else each for each in parallel]


def check_saved_parallel(parallel: Sequence[Any]) -> None:
    for each in parallel:
        is_counted = isinstance(each, Mapping) and all(isinstance(group, PieceCounts) for group in each.values())
        if not is_counted and not isinstance(each, str | None):
            raise ConfigError(f"run.kept.parallel must hold fingerprints, not {each!r:.60}")


def lacks_parallel(run: Run) -> bool:
    """Tell whether the run must be given its parallel text again before it can resume."""
    return any(isinstance(parallel, str) for parallel in run.kept.get("parallel", ()))


def with_parallel(run: Run, balance: object, pipelines: Sequence[Pipeline], training: Groups) -> Mapping[str, Any]:
    """Return a resumed run's extras with the counts of its parallel text. Any `balance` must be what the run had."""
    if balance is None:
        if lacks_parallel(run):
            message = "this run was balanced on a parallel corpus, which is not saved; pass it as "
            raise InputError(message, Setting("balance", ...))
        return run.kept
    setting, corpus = parse_balance(balance)
    if setting != run.settings["balance"]:
        raise InputError("this run has ", Setting("balance", run.settings["balance"]), ", and cannot take another")
    if corpus is None:
        return run.kept
    parallel = count_parallel(corpus, pipelines, training)
    if without_text(parallel) != without_text(run.kept["parallel"]):
        raise InputError(Setting("balance", ...), " is not the parallel corpus that the run was balanced on")
    return {**run.kept, "parallel": parallel}
