"""What a BPE run is trained on, counted."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from workbench.core.run import Settings
from workbench.text.bpe.settings import needs_groups
from workbench.text.corpus.documents import TextCorpus, as_corpus
from workbench.text.pieces.counting import count_groups, count_words, counts_for
from workbench.text.pieces.counts import PieceCounts, total
from workbench.text.pieces.tally import fingerprint
from workbench.text.pipeline.pipeline import Pipeline

Trainable = TextCorpus | PieceCounts | Iterable[str] | Mapping[str, Iterable[str]] | Mapping[str, PieceCounts] | None
Groups = Mapping[str, PieceCounts]


@dataclass(frozen=True)
class Material:
    pieces: PieceCounts  # of the whole corpus, unweighted
    text: TextCorpus | None = None  # the corpus, if that is all that was counted
    groups: Groups = field(default_factory=dict)  # if the settings tell them apart

    @property
    def fingerprint(self) -> str:
        return fingerprint_of_groups(self.groups) if self.groups else _fingerprint(self.pieces)


def _fingerprint(pieces: PieceCounts) -> str:
    counted = pieces.counted
    return f"{fingerprint(counted.data, counted.ends, counted.counts) % 2**64:016x}"


def fingerprint_of_groups(groups: Groups) -> str:
    by_name = {name: _fingerprint(pieces) for name, pieces in groups.items()}
    return hashlib.sha256(json.dumps(by_name, sort_keys=True).encode()).hexdigest()[:16]


def is_counted_by_group(corpus: object) -> bool:
    return isinstance(corpus, Mapping) and any(isinstance(group, PieceCounts) for group in corpus.values())


def prepare(corpus: Trainable, pipeline: Pipeline, settings: Settings) -> Material:
    is_counted = corpus is None or isinstance(corpus, PieceCounts)
    if "superwords_from" in settings and (is_counted or is_counted_by_group(corpus)):
        raise ValueError("superwords are learned from running text, so they need the corpus, not its counts")
    if needs_groups(settings) and is_counted:
        raise ValueError("counts have no groups; pass the corpus, or a map from each group's name to its counts")
    if corpus is None:
        return Material(count_words([], pipeline))
    if isinstance(corpus, PieceCounts):
        return Material(counts_for(corpus, pipeline, reuse=False))
    if isinstance(corpus, Mapping) and is_counted_by_group(corpus):
        groups = {str(name): counts_for(group, pipeline, reuse=False) for name, group in corpus.items()}
        return Material(total(groups.values()), None, groups if needs_groups(settings) else {})
    text = as_corpus(corpus, is_read_once="superwords_from" not in settings)  # superwords read it again
    kept = None if text.contents.is_read_once else text
    if not needs_groups(settings):
        return Material(counts_for(text, pipeline, reuse=False), kept)
    groups = count_groups(text.contents, pipeline)
    return Material(total([count_words([], pipeline), *groups.values()]), kept, groups)
