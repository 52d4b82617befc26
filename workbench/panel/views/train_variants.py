"""The cards of Train that serve parity-aware BPE and SuperBPE."""

from collections.abc import Callable

import ipywidgets as ui

from workbench import analysis, options, plots
from workbench.analysis.display import table_html
from workbench.analysis.groups import MAX_GROUPS
from workbench.analysis.inputs import has_documents
from workbench.panel.context import Context
from workbench.panel.elements import Html, Plot, button, card, field, note, row, show_if
from workbench.panel.session import Moment
from workbench.panel.wording import in_labels
from workbench.panel.worker import Work
from workbench.runs.origins import from_origins
from workbench.text.corpus.text_corpus import TextCorpus

_MAX_UNASKED_BYTES = 20 << 20  # unless the run treats groups apart, only a small corpus has its curves drawn
_MAX_UNASKED_GROUPS = 40


class GroupsCard:
    """Every language's cost as the run goes."""

    def __init__(self) -> None:
        self.plot = Plot()
        self.remark = Html()
        self.widget = card("Cost by group", "at every size so far", self.plot, self.remark, wide=True)
        show_if(False, self.widget)

    def draw(self, moment: Moment) -> None:
        if _grouped_text(moment) is None:
            show_if(False, self.widget)

    def draw_later(self, moment: Moment) -> None:
        corpus = _grouped_text(moment)
        most = MAX_GROUPS if _tells_groups_apart(moment) else _MAX_UNASKED_GROUPS
        if corpus is None or moment.data is None or not 1 < len(corpus.groups) <= most:
            show_if(False, self.widget)
            return
        self.plot.show(plots.compression_by_group(moment.full, corpus, n_merges=moment.step), id(corpus))
        remark = f"On the {moment.data.judged_name}."
        if not _tells_groups_apart(moment):
            remark += f" To close the gaps, load it with “{options.BALANCE.label}”: self, if its groups are parallel."
        self.remark.value = note(remark)
        show_if(True, self.widget)


class TransitionsCard:
    """The compression that each of several transitions to superwords would give."""

    def __init__(self, context: Context, job: Callable[[Work], Callable[[], None]]) -> None:
        self._context = context
        self.sizes = field(ui.Text, "Transitions to try", 260, placeholder="five of ours, or sizes such as 2000 3000")
        self.plot = Plot()
        self.table = Html()
        self._measured_for: object = None
        asking = row(self.sizes, button("Try transitions", job(self.measure), "Train once for each. This run stays."))
        hint = "where tokens should begin to span words, for a run to the toolbar's size"
        self.widget = card("Superwords", hint, asking, self.plot, self.table, wide=True)
        show_if(False, self.widget)

    def draw(self, moment: Moment) -> None:
        can_measure = self._context.session.started and moment.data and has_documents(moment.data.training)
        show_if(can_measure and options.SUPERWORDS_FROM in moment.scheme.options, self.widget)
        show_if(self._measured_for is moment.data, self.plot, self.table)

    def measure(self) -> None:
        data = self._context.session.data
        started = self._context.session.started
        assert data and started and has_documents(data.training)
        if not has_documents(data.held_out):
            raise ValueError("Transitions are compared on held-out text. Load the corpus with some of it held out.")
        words = self.sizes.value.split()
        if not all(word.strip(",").replace(",", "").isdecimal() for word in words):
            raise ValueError(f"“{self.sizes.description}” takes whole numbers, with spaces between them.")
        settings = from_origins(started.settings, data.training)
        settings["scheme"] = started.scheme
        settings[options.SUPERWORDS_FROM.name] = [int(word.replace(",", "")) for word in words] or None
        vocab_size = self._context.planned_vocab_size()
        try:
            table = analysis.transitions(data.training, data.held_out, vocab_size=vocab_size, **settings)
        except ValueError as error:
            raise ValueError(in_labels(error, superwords_from=self.sizes.description)) from None
        self.plot.show(plots.transitions(table), id(table))
        advice = f"At {vocab_size:,} tokens. To use one, load the corpus with it in “{options.SUPERWORDS_FROM.label}”."
        self.table.value = table_html(table.drop(columns="vocab_size")) + note(advice)
        self._measured_for = data


def _tells_groups_apart(moment: Moment) -> bool:
    run = moment.full.run
    return run is not None and bool(run.groups or any(run.settings.get(each.name) for each in options.OVER_GROUPS))


def _grouped_text(moment: Moment) -> TextCorpus | None:
    """Return the corpus, if it may have several groups and is worth measuring at each step."""
    corpus = moment.data.judged if moment.data else None
    if not has_documents(corpus) or not (corpus.has_group_column or len(corpus.sources) > 1):
        return None
    return corpus if _tells_groups_apart(moment) or corpus.size <= _MAX_UNASKED_BYTES else None
