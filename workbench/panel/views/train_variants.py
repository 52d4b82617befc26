"""The cards of Train that serve parity-aware BPE and SuperBPE."""

import re
from collections.abc import Iterator

from plotly.graph_objects import Figure

from workbench import analysis, options, plots
from workbench.analysis.display import table_html
from workbench.analysis.groups import MAX_GROUPS
from workbench.analysis.inputs import has_documents
from workbench.panel.data import Data
from workbench.panel.drawing import WIDE, Card, slow
from workbench.panel.elements import button, note, row
from workbench.panel.fields import Text, Typed
from workbench.panel.session import Moment
from workbench.panel.setup.commands import asks_if_set_up_changed
from workbench.panel.state import SIZE, State, job
from workbench.panel.wording import in_labels

TRANSITIONS = Text("Transitions to try", hint="five of ours, or sizes such as 2,000 3,000", width=280)

_MAX_UNASKED_BYTES = 20 << 20  # Unless the run treats groups apart, only a small corpus has its curves drawn.
_MAX_UNASKED_GROUPS = 40
_SIZE = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)|[^\s,;]+")


def groups_card(moment: Moment, data: Data) -> Iterator[Card]:
    """Draw every language's cost as the run goes, but not on training text, which would show what was memorised."""
    corpus = data.measured
    run = moment.full.run
    is_asked = run is not None and bool(run.groups or any(run.settings.get(each.name) for each in options.OVER_GROUPS))
    may_have_groups = has_documents(corpus) and (corpus.has_group_column or len(corpus.sources) > 1)
    if may_have_groups and data.is_unseen and (is_asked or corpus.size <= _MAX_UNASKED_BYTES):
        curves = slow(_group_curves, moment, data, MAX_GROUPS if is_asked else _MAX_UNASKED_GROUPS)
        advice = "" if is_asked or not moment.trainer else f"; “{options.BALANCE.label}”, under Set up, closes the gaps"
        yield Card("Cost by group", f"on {data.measured_name}, at every size so far{advice}", curves, style=WIDE)


def _group_curves(moment: Moment, data: Data, most: int) -> Figure | str:
    if not 1 < len(data.measured.groups) <= most:
        return ""
    return plots.compression_by_group(moment.full, data.measured, n_merges=moment.step)


def transitions_card(state: State, moment: Moment, data: Data) -> Iterator[Card]:
    """The compression that each of several transitions to superwords would give."""
    if moment.session.settings and has_documents(data.training) and options.SUPERWORDS_FROM in moment.scheme.options:
        asking = row(
            TRANSITIONS, button("Try transitions", try_transitions, title="Train once for each. This run stays.")
        )
        hint = "where tokens should begin to span words, for a run to the toolbar's size"
        yield Card("Superwords", hint, asking, *state.results.get("transitions", ()), style=WIDE)


@asks_if_set_up_changed
@job
def try_transitions(state: State, typed: Typed) -> None:
    session = state.now().session
    data = session.data
    assert data and session.settings
    if not data.is_unseen:
        raise ValueError("Transitions are compared on held-out text. Start again with some of it held out.")
    words = _SIZE.findall(TRANSITIONS.read(typed))
    try:
        sizes = [options.SUPERWORDS_FROM.parse(each) for each in words] or None
        settings = {**session.settings, options.SUPERWORDS_FROM.name: sizes}
        table = analysis.transitions(data.training, data.measured, vocab_size=SIZE.read(typed), **settings)
    except ValueError as error:
        raise ValueError(in_labels(error, superwords_from=TRANSITIONS.label)) from None
    advice = f"To use one, start again with it in “{options.SUPERWORDS_FROM.label}”."
    caption = note(f"At {SIZE.read(typed):,} tokens, on {data.measured_name}. {advice}")
    listed = table_html(table.drop(columns="vocab_size")) + caption
    state.results = {**state.results, "transitions": (plots.transitions(table), listed)}
