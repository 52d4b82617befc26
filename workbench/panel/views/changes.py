"""The card that tells how much text an extension or an edit re-tokenizes."""

from collections.abc import Iterator
from functools import cache

import pandas as pd

from workbench import analysis
from workbench.analysis.display import shown, table_html
from workbench.analysis.inputs import has_documents
from workbench.analysis.retokenization import Retokenization
from workbench.panel.data import Data
from workbench.panel.drawing import WIDE, Card, idle
from workbench.panel.elements import labelled
from workbench.panel.session import Moment
from workbench.samples import load_sample
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.text_corpus import TextCorpus

_N_EXAMPLES = 4


def cards(moment: Moment) -> Iterator[Card]:
    before = moment.session.original
    if isinstance(before, BPETokenizer):
        hint = "a model has to learn again wherever its old text gets other tokens"
        yield Card("What is re-tokenized", hint, idle(_changes, before, moment), style=WIDE)


def _changes(before: BPETokenizer, moment: Moment) -> str:
    rows, examples = [], []
    for name, corpus in _corpora(moment.data).items():
        found = analysis.retokenization(before, moment.tokenizer, corpus, n_examples=_N_EXAMPLES)
        rows.append((name, found.document_share, found.token_share, found.n_tokens_before, found.n_tokens_after))
        if len(found.examples):
            examples.append((name, "", _examples(found)))
    columns = ["text", "document_share", "token_share", "n_tokens_before", "n_tokens_after"]
    return table_html(pd.DataFrame(rows, columns=columns)) + labelled(examples)


def _corpora(data: Data | None) -> dict[str, TextCorpus]:
    """The sample stands in for the text that the model was made for, unless the user has named some."""
    corpora = {}
    if data is None or data.other is None:
        corpora["a sample of English prose"] = _prose()
    if data is not None and has_documents(data.measured):
        corpora[data.measured_name] = data.measured
    return corpora


@cache
def _prose() -> TextCorpus:
    return load_sample("prose")


def _examples(found: Retokenization) -> str:
    changes = []
    for before, after in found.examples.itertuples(index=False):
        changes.append(f'<span class="wb-change">{shown("tokens", before)} → {shown("tokens", after)}</span>')
    return " ".join(changes)
