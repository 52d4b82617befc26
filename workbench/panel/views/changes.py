"""The card that tells how much text an extension or an edit re-tokenizes."""

from functools import cache

import pandas as pd

from workbench import analysis
from workbench.analysis.display import shown, table_html
from workbench.analysis.inputs import has_documents
from workbench.analysis.retokenization import Retokenization
from workbench.panel.context import Context
from workbench.panel.data import Data
from workbench.panel.elements import Html, card, labelled, show_if
from workbench.panel.session import Moment
from workbench.runs.origins import Sample
from workbench.samples import load_sample
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.text_corpus import TextCorpus

_N_EXAMPLES = 4


class ChangesCard:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._drawn: tuple[object, ...] = ()
        self.content = Html()
        hint = "a model has to learn again wherever its old text gets other tokens"
        self.widget = card("What is re-tokenized", hint, self.content, wide=True)
        show_if(False, self.widget)

    def draw(self, moment: Moment) -> None:
        show_if(self._context.session.before(), self.widget)
        if self._drawn != self._subject(moment):
            self.content.add_class("wb-stale")

    def draw_later(self, moment: Moment) -> None:
        """Draw the changes once training has paused, since this reads whole corpora."""
        before = self._context.session.before()
        after = moment.tokenizer
        if not isinstance(before, BPETokenizer) or not isinstance(after, BPETokenizer) or self._context.worker.is_live:
            return
        if self._drawn != self._subject(moment):
            found = {}
            for name, corpus in _corpora(moment.data).items():
                found[name] = analysis.retokenization(before, after, corpus, n_examples=_N_EXAMPLES)
            examples = [(name, "", _examples(each)) for name, each in found.items() if len(each.examples)]
            self.content.value = table_html(_table(found)) + labelled(examples)
            self._drawn = self._subject(moment)
        self.content.remove_class("wb-stale")

    def _subject(self, moment: Moment) -> tuple[object, ...]:
        return self._context.session.before(), moment


def _corpora(data: Data | None) -> dict[str, TextCorpus]:
    """The sample stands in for the text that the model was made for, unless the user has named some."""
    corpora = {}
    if data is None or not (data.is_foreign or data.origin in (Sample(), Sample("prose"))):
        corpora["A sample of English prose"] = _prose()
    if data is not None and has_documents(data.judged):
        corpora[f"The {data.judged_name}"] = data.judged
    return corpora


@cache
def _prose() -> TextCorpus:
    return load_sample("prose")


def _table(found: dict[str, Retokenization]) -> pd.DataFrame:
    rows = []
    for name, each in found.items():
        rows.append((name, each.document_share, each.token_share, each.n_tokens_before, each.n_tokens_after))
    return pd.DataFrame(rows, columns=["text", "document_share", "token_share", "n_tokens_before", "n_tokens_after"])


def _examples(found: Retokenization) -> str:
    changes = []
    for before, after in found.examples.itertuples(index=False):
        changes.append(f'<span class="wb-change">{shown("tokens", before)} → {shown("tokens", after)}</span>')
    return " ".join(changes)
