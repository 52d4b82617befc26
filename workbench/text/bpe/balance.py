"""Training on a corpus's groups: by weights, or by parity-aware BPE (Foroutan et al., 2025).

Weights and a temperature only multiply each group's counts. Under `balance`, each step serves the group that is worst
off, as judged by its number of tokens on a parallel text, or else by a ratio that is given for it.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from workbench.core.run import Run, Settings
from workbench.core.task import Engine
from workbench.files.column_names import listed
from workbench.files.finding import short_names
from workbench.kernels.pair_state import Sequences
from workbench.kernels.pair_training import Symbols
from workbench.kernels.parity import ParityEngine, Part
from workbench.support.arrays import grown
from workbench.support.checks import whole_number
from workbench.support.messages import ConfigError, InputError, Setting
from workbench.text.bpe.engine import GPT2_RANKS, CountedCorpus, InitialTokens, Trainable, given_counts
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.counts.counting import count_groups, count_words, counts_for
from workbench.text.counts.piece_counts import PieceCounts, fingerprint_of, total
from workbench.text.counts.weights import checked_by_group, checked_number, groups_meant, multipliers_of, weighted
from workbench.text.definition import Definition
from workbench.text.pipeline.pipeline import Pipeline

Groups = Mapping[str, PieceCounts]

Parallel = Groups | str | None
"""The parallel text of one phase: its counts by training group, or None if it is the training text itself.

A saved run holds only the fingerprint of those counts, since they would give the text away.
"""

_PARALLEL = "parallel"  # the setting `balance` of a run that is judged by a parallel text
_BALANCE = Setting("balance")
_MAX_TEMPERATURE = 10


class GroupedCorpus(CountedCorpus):
    """A corpus that is counted by group, with the weights of its groups or with what balances them."""

    def __init__(
        self,
        whole: CountedCorpus,
        groups: Groups,
        settings: Settings,
        parallel: Sequence[Parallel],
        names_in_text: Mapping[str, str],
    ) -> None:
        """Check that the settings fit the groups. `parallel` has an entry for each phase, or none at all."""
        super().__init__(whole.pieces, whole.text)
        self.groups = groups
        self.settings = settings
        self.extras = {"parallel": parallel} if parallel else {}
        self.parallel = parallel
        self.names_in_text = names_in_text  # A resumed run may name a group otherwise than its text does.
        self.multipliers: Mapping[str, int] = {}
        self.unit = 1
        if "balance" in settings:
            self.balanced_groups = tuple(groups)
            ratios = settings["balance"]
            self._ratios = [] if ratios == _PARALLEL else [ratios[name] for name in _matched(ratios, groups)]
        else:
            weights = settings.get("weights", {})
            self.multipliers, self.unit = multipliers_of(groups, weights, settings.get("temperature"))

    @property
    def fingerprint(self) -> str:
        return _fingerprint(self.groups)

    @property
    def prepared(self) -> Groups:
        return self.groups

    def engine(self, base: Definition, extends: bool, settings: Settings) -> Engine:
        if self.balanced_groups:
            tokens = InitialTokens(base, extends, settings, characters_from=self.pieces)
            return self.parity_engine(tokens, self.groups, self.parallel[0] if self.parallel else None)
        pieces = weighted(self.groups, self.multipliers)
        tokens = InitialTokens(base, extends, settings, characters_from=pieces)
        return tokens.pair_engine([pieces], len(pieces.data), self.unit)

    def parity_engine(self, tokens: InitialTokens, training: Groups, parallel: Parallel) -> Engine:
        """Make the engine of one phase of a balanced run. The order of the groups breaks ties between them."""
        texts = [training[name] for name in self.groups]
        if isinstance(parallel, Mapping):
            texts += [parallel[name] for name in self.groups]
        sequences = Sequences(sum(len(counted.data) for counted in texts))
        parts = [_add_part(sequences, tokens, counted) for counted in texts]
        symbols = _symbols(tokens)
        engine = ParityEngine(
            sequences,
            symbols,
            parts,
            n_groups=len(self.groups),
            ratios=self._ratios,
            char_savings=(symbols.sizes[tokens.waiting["id"]] - 1) * tokens.has_bytes,
            min_count=tokens.settings["min_frequency"] or 1,
        )
        return tokens.guarded(engine)


def _add_part(sequences: Sequences, tokens: InitialTokens, counted: PieceCounts) -> Part:
    """Add the text of one group to the sequences, and describe it to the kernel."""
    n_before = sequences.n_weighted_atoms
    tokens.add_to(sequences, counted)
    n_bytes = int(np.dot(np.diff(counted.ends, prepend=0), counted.counts))
    codes = tokens.waiting["right"]
    char_counts = grown(tokens.character_counts(counted), codes.max() + 1)[codes] if len(codes) else codes
    return Part(sequences.n_cells, max(sequences.n_weighted_atoms - n_before, 1), n_bytes, char_counts)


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


def count_by_group(
    corpus: Trainable, pipelines: Sequence[Pipeline], weights: object, temperature: object, balance: object
) -> GroupedCorpus:
    """Count the corpus of a new run, whose phases have these pipelines."""
    balance, parallel_corpus = _parse_balance(balance)
    settings = _checked_settings(weights, temperature, balance)
    if parallel_corpus is not None:
        _check_parallel(parallel_corpus)
    whole, groups = _count(corpus, pipelines[0])
    whole.refuse_empty()
    parallel = [] if parallel_corpus is None else _count_parallel(parallel_corpus, pipelines, groups)
    return GroupedCorpus(whole, groups, settings, parallel, {name: name for name in groups})


def count_for_run(corpus: Trainable, pipelines: Sequence[Pipeline], run: Run, balance: object) -> GroupedCorpus:
    """Count the corpus of a run that resumes, with its groups under the run's names and in its order."""
    settings = _checked_settings(*map(run.settings.get, ("weights", "temperature", "balance")))
    whole, counted = _count(corpus, pipelines[0])
    names = {name: name for name in counted}
    if whole.text is not None and _fingerprint(counted) != run.fingerprint:
        longer = _names_below_shared_folder(whole.text)
        names = {longer.get(name, name): name for name in counted}
    order = run.groups if names.keys() == set(run.groups) else names
    groups = {name: counted[names[name]] for name in order}
    parallel = []
    if "balance" in settings and _fingerprint(groups) == run.fingerprint:  # A wrong corpus is to be mended first.
        parallel = _parallel_of(run, balance, pipelines, groups)
    return GroupedCorpus(whole, groups, settings, parallel, names)


def _names_below_shared_folder(text: TextCorpus) -> dict[str, str]:
    """Map the name of each file's group to the file's whole path below the folder that all the files share.

    A run has those names if it was given that folder, or if it was saved before groups were named from their own.
    """
    if not text.files or text.has_group_column:
        return {}
    return dict(zip(text.groups, short_names(text.files), strict=True))


def _count(corpus: Trainable, pipeline: Pipeline) -> tuple[CountedCorpus, Groups]:
    """Count a corpus as a whole and by group, in one reading."""
    if corpus is None or isinstance(corpus, PieceCounts):
        raise ValueError("counts have no groups; pass the corpus, or a map from each group's name to its counts")
    if isinstance(corpus, Mapping) and given_counts(corpus):
        groups = {str(name): counts_for(group, pipeline, reuse=False) for name, group in corpus.items()}
        return CountedCorpus(total(groups.values())), groups
    text = as_corpus(corpus, is_read_once=True)
    groups = count_groups(text, pipeline)
    pieces = total([count_words([], pipeline), *groups.values()])  # An empty corpus has no group.
    return CountedCorpus(pieces, None if text.is_read_once else text), groups


def _fingerprint(groups: Groups) -> str:
    by_name = {name: fingerprint_of(pieces) for name, pieces in groups.items()}
    return hashlib.sha256(json.dumps(by_name, sort_keys=True).encode()).hexdigest()[:16]


def _parse_balance(balance: object) -> tuple[object, TextCorpus | None]:
    """Divide a caller's `balance` into the run's setting and its parallel corpus, if it is one."""
    is_ratios = isinstance(balance, Mapping) and all(isinstance(value, Real) for value in balance.values())
    return (balance, None) if balance is None or is_ratios else (_PARALLEL, as_corpus(balance))


def _checked_settings(weights: object, temperature: object, balance: object) -> dict[str, Any]:
    """Check those of the three settings that are given."""
    settings: dict[str, Any] = {}
    if weights is not None:
        settings["weights"] = checked_by_group(Setting("weights"), weights, allows_zero=True)
    if temperature is not None:
        settings["temperature"] = checked_number(Setting("temperature"), temperature, allows_zero=True)
        whole_number(Setting("temperature"), int(settings["temperature"]), 0, _MAX_TEMPERATURE)
    if balance is None:
        return settings
    if settings:
        reason = " lets each group choose by its own counts, so it takes no "
        raise InputError(_BALANCE, reason, Setting("weights"), " or ", Setting("temperature"))
    return {"balance": balance if balance == _PARALLEL else checked_by_group(_BALANCE, balance, allows_zero=False)}


def _matched(given: Iterable[str], groups: Groups) -> list[str]:
    """Return, for each training group, the given name that means it."""
    if len(groups) < 2:
        raise InputError(_BALANCE, f" needs at least two groups, but the corpus has only {listed(list(groups))}")
    by_group: dict[str, str] = {}
    for name in given:
        stem = name if name in groups else name.partition(".")[0]  # The parallel corpus may be in other kinds of file.
        meant = groups_meant(_BALANCE, stem, groups)
        if len(meant) > 1 or meant[0] in by_group:
            raise InputError(_BALANCE, f"'s group {name!r:.60} is ambiguous: it may be {listed(meant)}")
        by_group[meant[0]] = name
    if lacking := [group for group in groups if group not in by_group]:
        raise InputError(_BALANCE, f" lacks the groups {listed(lacking)}; it must have every group of the corpus")
    return [by_group[group] for group in groups]


def _check_parallel(corpus: TextCorpus) -> None:
    """Refuse groups that have neither equally many documents nor equally many lines."""
    n_documents = Counter[str]()
    n_lines = Counter[str]()
    for group, text, is_last in corpus.fragments():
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


def _count_parallel(corpus: TextCorpus, pipelines: Sequence[Pipeline], training: Groups) -> list[Parallel]:
    """Count a parallel corpus under the pipeline of each phase."""
    first = _count_as(training, corpus, pipelines[0])
    if _fingerprint(first) == _fingerprint(training):
        return [None] * len(pipelines)
    return [first, *(_count_as(training, corpus, pipeline) for pipeline in pipelines[1:])]


def _count_as(training: Groups, corpus: TextCorpus, pipeline: Pipeline) -> Groups:
    """Count a corpus's groups, under the names and in the order of the training groups."""
    counted = count_groups(corpus, pipeline)
    names = _matched(counted, training)
    groups = {group: counted[name] for group, name in zip(training, names, strict=True)}
    if empty := [name for name, pieces in groups.items() if not len(pieces)]:
        raise InputError(_BALANCE, f"'s groups are not parallel: {listed(empty)} has no text")
    return groups


def _parallel_of(run: Run, balance: object, pipelines: Sequence[Pipeline], training: Groups) -> list[Parallel]:
    """Return the counted parallel text of a run that resumes. Any `balance` must be what the run had."""
    known: list[Parallel] = run.extras.get("parallel", [])
    setting, corpus = _parse_balance(balance)
    if setting not in (None, run.settings["balance"]):
        raise InputError("this run has ", Setting("balance", run.settings["balance"]), ", and cannot take another")
    if corpus is None:
        if lacks_parallel(run):
            reason = "this run was balanced on a parallel corpus, which is not saved; pass it as "
            raise InputError(reason, Setting("balance", ...))
        return known
    parallel = _count_parallel(corpus, pipelines, training)
    if without_text(parallel) != without_text(known):
        raise InputError(Setting("balance", ...), " is not the parallel corpus that the run was balanced on")
    return parallel


def without_text(parallel: Sequence[Parallel]) -> list[str | None]:
    """Return the parallel text of each phase as a saved run holds it."""
    return [_fingerprint(each) if isinstance(each, Mapping) else each for each in parallel]


def check_saved_parallel(run: Run) -> None:
    """Refuse a saved run unless it has a `Parallel` for each phase."""
    parallel = run.extras["parallel"]
    if len(parallel) != len(run.phases):
        raise ConfigError(f"run.kept.parallel has {len(parallel):,} entries for {len(run.phases)} phases")
    for each in parallel:
        is_counted = isinstance(each, Mapping) and all(isinstance(group, PieceCounts) for group in each.values())
        if not is_counted and not isinstance(each, str | None):
            raise ConfigError(f"run.kept.parallel must hold fingerprints, not {each!r:.60}")


def lacks_parallel(run: Run) -> bool:
    """Tell whether the run must be given its parallel text again before it can resume."""
    return any(isinstance(parallel, str) for parallel in run.extras.get("parallel", ()))
