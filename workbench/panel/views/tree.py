"""Merge tree: the vocabulary, and how the chosen token is built and used."""

import html
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from workbench import analysis, plots
from workbench.analysis.coverage import token_columns
from workbench.analysis.display import Markup, table_html
from workbench.analysis.examples import search_tokens
from workbench.analysis.inputs import is_actions
from workbench.core.tokenizer import Tokenizer
from workbench.panel.data import has_samples
from workbench.panel.drawing import WIDE, Card, quick, slow
from workbench.panel.elements import action, button, note, placeholder, row, tag
from workbench.panel.fields import Menu, Pager, Text, as_choices
from workbench.panel.session import Moment
from workbench.panel.state import TOKEN, State
from workbench.panel.views.playground import show_example
from workbench.plots.tokens import key_to_pictures, links_html, token_html
from workbench.support.arrays import Array
from workbench.support.visible import visible

_ORDERS = {"Newest": ("rank", -1), "Oldest": ("id", 1), "Longest": ("length", -1), "Most used": ("uses", -1)}
SEARCH = Text("Search", hint="part of a token, or id:123")
ORDER = Menu("Sort", width=110, choices=as_choices(*_ORDERS))
SENTENCE = Text("Sentence of the forest", hint="Type a sentence of your own")

_PAGE_ROWS = 12
_PAGE_TOKENS = 30
_N_EXAMPLES = 6
_N_OUTLINED = 12
_FOREST_TOKENS = 12
_FOREST_TYPED_TOKENS = 100
_FOREST_ACTION_TOKENS = 6
_FOREST_CHARS = 72  # A line of so many fits a window of 1,024 pixels, beside the file browser.


def cards(state: State, moment: Moment) -> Iterator[Card]:
    full, data = moment.full, moment.data
    chosen = state.fields.get(TOKEN, "")
    id = _token(moment, chosen)
    table = quick(_vocabulary, moment, state[SEARCH], state[ORDER], state.pager("vocabulary"))
    yield Card("Vocabulary", "click a row", row(SEARCH, ORDER), table, note(key_to_pictures(full)))
    about = _describe(full, id) + (button("Follow the latest", show_token, "", style="wb-small") if chosen else "")
    yield Card("Tree", "click a box to walk to it", about, quick(plots.merge_tree, full, id, max_width=52))
    if moment.is_actions:
        yield Card("Footprint", "the cells it covers, in bins from zero", quick(plots.footprint, full, id))
        motion = slow(plots.motion, moment.tokenizer, id, data.whole if data else None)
        yield Card("Motion", "what it adds to the actions, from rest", motion)
    built = quick(_outline, moment, id), quick(_descendants, moment, id, state.pager("descendants"))
    yield Card("Built from it", "each row joins two tokens; click one", *built)
    place = f"in {data.whole_name}; click one to try it" if data else ""
    yield Card("Examples", place, slow(_examples, moment, id))
    sentence = "" if moment.is_actions else state[SENTENCE]
    typing = "" if moment.is_actions else row(SENTENCE.control())
    yield Card("Forest", "the trees of a whole sentence or sample", typing, slow(_forest, moment, sentence), style=WIDE)


def show_token(state: State, id: int | str) -> None:
    """Choose a token. Without one, the view follows the latest."""
    state.fields[TOKEN] = str(id)
    state.lead_to("Merge tree")


def _token(moment: Moment, chosen: str) -> int:
    """Return the chosen token if it exists at this step, or else the latest, or else the first atom."""
    vocabulary = moment.full.vocabulary
    if chosen:
        id = int(chosen)
        if id in vocabulary.added_ids or (id in vocabulary.ordinary_ids and vocabulary.rank(id) < moment.step):
            return id
    return int(vocabulary.ordinary_ids[0]) if moment.latest_id is None else moment.latest_id


def _vocabulary(moment: Moment, query: str, order: str, pager: Pager) -> str:
    """Draw a page of the tokens. Their uses are counted where their examples are looked for, so the two agree."""
    full = moment.full
    data = moment.data if order == "Most used" else None
    columns = token_columns(full, data.whole if data else None, moment.step)
    if query:
        columns = _with_special_tokens(full, columns)
    column, sign = _ORDERS[order]
    rows = np.argsort(sign * columns.get(column, columns["count"]), kind="stable")
    if query:
        rows = rows[search_tokens(full, columns["id"][rows], query)]
    if not len(rows):
        return note("No token matches.")
    about = f"Uses are in the encoding of {data.whole_name}." if data else "A count is of the pair, when it was merged."
    return pager.page(rows, _PAGE_ROWS, partial(_table, full, columns), subject=(query, order)) + note(about)


def _with_special_tokens(tokenizer: Tokenizer, columns: Mapping[str, Array]) -> dict[str, Array]:
    """Add rows for the special tokens, in which all but the id is 0."""
    ids = np.array(sorted(set(tokenizer.vocabulary.added_ids).difference(columns["id"].tolist())), int)
    return {name: np.append(column, ids if name == "id" else 0 * ids) for name, column in columns.items()}


def _table(tokenizer: Tokenizer, columns: Mapping[str, Array], rows: Array) -> str:
    """A special token has only its id, and a picture shows its own."""
    names = ("id", "length", "rank", "uses" if "uses" in columns else "count")
    table = pd.DataFrame({name: columns[name][rows] for name in names}, dtype="Int64")
    table.loc[table["length"] == 0, list(names[1:])] = pd.NA
    ids = table["id"].tolist()
    table.insert(1, "token", pd.Series([Markup(token_html(tokenizer, id)) for id in ids], dtype=object))
    return table_html(table.drop(columns="id") if is_actions(tokenizer) else table, actions=ids)


def _describe(tokenizer: Tokenizer, id: int) -> str:
    vocabulary = tokenizer.vocabulary
    length = int(vocabulary.lengths[id]) if id >= 0 else 0
    unit = vocabulary.atom_name if length == 1 else f"{vocabulary.atom_name}s"
    facts = [f"id {id}", f"{length:,} {unit}" if length else "a special or added token"]
    if not vocabulary.parts(id):
        facts.append("an atom" if length and vocabulary.is_atom(id) else "no merge makes it")
    return f'{token_html(tokenizer, id)} <span class="wb-note">{" · ".join(facts)}</span>'


def _outline(moment: Moment, id: int) -> Figure | str:
    if not len(moment.full.vocabulary.descendant_ids([id], moment.step)):
        return placeholder("No token is built from it at this step.")
    return plots.descendants(moment.full, id, max_nodes=_N_OUTLINED, n_merges=moment.step)


def _descendants(moment: Moment, id: int, pager: Pager) -> str:
    """List all that is built from a token, unless the outline holds it all."""
    ids = moment.full.vocabulary.descendant_ids([id], moment.step).tolist()
    return pager.page(ids, _PAGE_TOKENS, partial(links_html, moment.full), id) if len(ids) >= _N_OUTLINED else ""


def _examples(moment: Moment, id: int) -> str:
    data = moment.data
    if data is None or not has_samples(data.whole):
        return note("Examples need a corpus. Choose one under Set up.")
    if id in moment.full.vocabulary.added_ids:
        return note("It is no merge's work: it stands wherever a template or your text puts it.")
    table = analysis.examples(moment.tokenizer, id, data.whole, _N_EXAMPLES)
    if table.empty:
        return note("Encoding this corpus never uses it at this step: it does not occur, or is always merged further.")
    if moment.is_actions:
        places = zip(table["episode"].tolist(), table["step"].tolist(), strict=True)
        return table_html(table, actions=[action(show_example, id, "", *place) for place in places])
    lines = []
    for example, passage in zip(table.itertuples(), table.attrs["passages"], strict=True):
        before, token, after = map(_one_line, (example.before, example.token, example.after))
        if example.token.isspace():
            token = html.escape(visible(example.token))
        line = f'<code class="wb-text" dir="auto">…{before}<mark>{token}</mark>{after}…</code>'
        opening = action(show_example, id, passage, 0, 0)
        lines.append(tag("div", line, class_="wb-example", data_action=opening, role="link", tabindex=0))
    return "".join(lines)


def _one_line(content: str) -> str:
    return html.escape(content.replace("\n", "↵").replace("\r", "␍").replace("\t", "⇥"))


def _forest(moment: Moment, sentence: str) -> Figure | str:
    sample = sentence or (moment.data.sample if moment.data else "")
    max_tokens = _FOREST_ACTION_TOKENS if moment.is_actions else _FOREST_TYPED_TOKENS if sentence else _FOREST_TOKENS
    return plots.forest(moment.tokenizer, sample, max_tokens=max_tokens, max_width=_FOREST_CHARS) if len(sample) else ""
