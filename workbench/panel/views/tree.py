"""Merge tree: the vocabulary, and how the chosen token is built and used."""

import html
from collections.abc import Mapping

import ipywidgets as ui
import numpy as np
import pandas as pd

from workbench import analysis, plots
from workbench.analysis.coverage import token_columns
from workbench.analysis.display import Markup, table_html
from workbench.analysis.examples import Example, search_tokens
from workbench.analysis.inputs import is_actions
from workbench.analysis.trees import descendant_ids
from workbench.core.tokenizer import Tokenizer
from workbench.panel.data import Corpus, episodes_of, has_samples
from workbench.panel.elements import (
    Html,
    Plot,
    action,
    card,
    field,
    note,
    placeholder,
    row,
    sentence_field,
    show_if,
)
from workbench.panel.paged_list import PagedList
from workbench.panel.session import Moment
from workbench.panel.views.base import View
from workbench.plots.tokens import key_to_pictures, links_html, token_html
from workbench.support.arrays import Array
from workbench.support.visible import visible

_PAGE_ROWS = 12
_N_EXAMPLES = 6
_PAGE_TOKENS = 30
_FOREST_TOKENS = 12
_FOREST_TYPED_TOKENS = 100
_FOREST_ACTION_TOKENS = 6
_FOREST_CHARS = 72  # a line of them fits a window of 1,024 pixels, beside the file browser
_ORDERS = {"Newest": ("rank", -1), "Oldest": ("id", 1), "Longest": ("length", -1), "Most used": ("uses", -1)}


class TreeView(View):
    title = "Merge tree"

    def build(self) -> list[ui.Widget]:
        self.chosen: int | None = None  # None follows the latest token
        self.search = field(ui.Text, "Search", None, placeholder="part of a token, or id:123")
        self.order = field(ui.Dropdown, "Sort", 110, options=list(_ORDERS))
        self.sentence = sentence_field()
        self.vocabulary = PagedList(_PAGE_ROWS, self.choose)
        self.key = Html()
        self.about = Html(self.choose)
        self.examples = Html(self._open_example)
        self.built = PagedList(_PAGE_TOKENS, self.choose)
        self.tree = Plot(self.choose)
        self.descendants = Plot(self.choose)
        self.forest = Plot(self.choose)
        self.footprint = Plot()
        self.motion = Plot()
        self._examples: list[Example] = []
        self._drawn: dict[str, tuple[object, ...]] = {}  # by part of the view, what it was drawn from
        self.redraw_on(self.sentence, self.search, self.order)

        self._action_cards = [
            card("Footprint", "the cells it covers, in bins from zero", self.footprint),
            card("Motion", "what it adds to the actions, from rest", self.motion),
        ]
        forest_hint = "the trees of a whole sentence or sample"
        return [
            card("Vocabulary", "click a row", row(self.search, self.order), self.vocabulary.widget, self.key),
            card("Tree", "click a node to walk to it; ▸ hides more", self.about, self.tree),
            *self._action_cards,
            card("Built from it", "the nearest, then all; click one", self.descendants, self.built.widget),
            card("Examples", "where encoding uses it; click one to try it", self.examples),
            card("Forest", forest_hint, self.sentence, self.forest, wide=True),
        ]

    def choose(self, clicked: str) -> None:
        """Choose a token by its id. Anything else follows the latest token."""
        is_id = clicked.lstrip("-").isdecimal()
        self.chosen = int(clicked) if is_id else None
        self.worker.redraw()

    def draw(self, moment: Moment) -> None:
        id = self._token(moment)
        show_if(moment.is_actions, *self._action_cards)
        show_if(not moment.is_actions, self.sentence)
        corpus = moment.data.judged if moment.data and self.order.value == "Most used" else None
        inputs = (moment.full, moment.step, self.search.value, self.order.value, moment.data)
        if self._drawn.get("table") != inputs:
            self._drawn.pop("table", None)  # measuring may be stopped
            self._draw_table(moment, corpus)
            self._drawn["table"] = inputs
        if self._is_new("token", moment.full, id, self.chosen):
            self._draw_token(moment, id)
        if self._is_new("descendants", moment.full, moment.step, id):
            self._draw_descendants(moment, id)

    def draw_later(self, moment: Moment) -> None:
        data = moment.data
        sample = data.sample if data else ""
        max_tokens = _FOREST_ACTION_TOKENS if moment.is_actions else _FOREST_TOKENS
        if self.sentence.value and not moment.is_actions:
            sample, max_tokens = self.sentence.value, _FOREST_TYPED_TOKENS
        show_if(len(sample), self.forest)
        if len(sample):
            self.forest.show(plots.forest(moment.tokenizer, sample, max_tokens=max_tokens, max_width=_FOREST_CHARS))
        if moment.is_actions:
            self._draw_motion(moment, self._token(moment))
        self._draw_examples(moment, self._token(moment))
        self.examples.remove_class("wb-stale")

    def _token(self, moment: Moment) -> int:
        """Return the chosen token if it exists at this step, or else the latest, or else the first atom."""
        vocabulary = moment.full.vocabulary
        id = self.chosen
        if id is not None and id in vocabulary.ordinary_ids and vocabulary.rank(id) < moment.step:
            return id
        if id is not None and id in vocabulary.added_ids:
            return id
        if moment.latest_id is not None:
            return moment.latest_id
        return int(vocabulary.ordinary_ids[0])

    def _is_new(self, part: str, *inputs: object) -> bool:
        is_new = self._drawn.get(part) != inputs
        self._drawn[part] = inputs
        return is_new

    def _open_example(self, clicked: str) -> None:
        self.context.show_example(self._examples[int(clicked)])

    def _draw_examples(self, moment: Moment, id: int) -> None:
        if moment.data is None or not has_samples(moment.data.whole):
            self.examples.value = note("Load a corpus to see examples.")
        elif id in moment.full.vocabulary.added_ids:
            self.examples.value = note("It is no merge's work: it stands wherever a template or your text puts it.")
        else:
            found = analysis.examples(moment.tokenizer, id, moment.data.whole, _N_EXAMPLES)
            self._examples = _examples_of(id, found)
            self.examples.value = _list_examples(found)

    def _draw_table(self, moment: Moment, corpus: Corpus | None) -> None:
        query = self.search.value
        column, sign = _ORDERS[self.order.value]
        columns = token_columns(moment.full, corpus, moment.step)
        if query:
            columns = _with_special_tokens(moment.full, columns)
        rows = np.argsort(sign * columns.get(column, columns["count"]), kind="stable")
        if query:
            rows = rows[search_tokens(moment.full, columns["id"][rows], query)]
        self.vocabulary.show(
            len(rows),
            lambda page: _page_html(moment.full, columns, rows[page]),
            subject=(query, self.order.value),
            empty=note("No token matches."),
        )
        self.key.value = note(key_to_pictures(moment.full)) if moment.is_actions else ""

    def _draw_token(self, moment: Moment, id: int) -> None:
        about = _describe(moment.full, id)
        if self.chosen is not None:
            about += action("Follow the latest", "latest")
        self.about.value = about
        self.tree.show(plots.merge_tree(moment.full, id, max_width=52))
        self.examples.add_class("wb-stale")
        if moment.is_actions:
            self.footprint.show(plots.footprint(moment.full_action_tokenizer, id))
            self.motion.add_class("wb-stale")

    def _draw_motion(self, moment: Moment, id: int) -> None:
        """A FAST token is put where the corpus uses it."""
        episodes = episodes_of(moment.data.whole) if moment.data else None
        self.motion.show(plots.motion(moment.action_tokenizer, id, episodes), id)
        self.motion.remove_class("wb-stale")

    def _draw_descendants(self, moment: Moment, id: int) -> None:
        ids = descendant_ids(moment.full, id, moment.step)
        empty = placeholder("No token is built from it at this step.")
        self.built.show(len(ids), lambda page: links_html(moment.full, ids[page].tolist()), subject=id, empty=empty)
        show_if(len(ids), self.descendants)
        self.descendants.show(plots.descendants(moment.full, id, n_merges=moment.step), id)


def _with_special_tokens(tokenizer: Tokenizer, columns: Mapping[str, Array]) -> dict[str, Array]:
    """Add rows for the special tokens, in which all but the id is 0."""
    ids = np.array(sorted(set(tokenizer.vocabulary.added_ids).difference(columns["id"].tolist())), int)
    return {name: np.append(column, ids if name == "id" else 0 * ids) for name, column in columns.items()}


def _page_html(tokenizer: Tokenizer, columns: Mapping[str, Array], rows: Array) -> str:
    """A special token has only its id, and a picture shows its own."""
    names = ("id", "length", "rank", "uses" if "uses" in columns else "count")
    table = pd.DataFrame({name: columns[name][rows] for name in names}, dtype="Int64")
    table.loc[table["length"] == 0, list(names[1:])] = pd.NA
    ids = table["id"].tolist()
    table.insert(1, "token", pd.Series([Markup(token_html(tokenizer, id)) for id in ids], dtype=object))
    return table_html(table.drop(columns="id") if is_actions(tokenizer) else table, actions=ids)


def _describe(tokenizer: Tokenizer, id: int) -> str:
    vocabulary = tokenizer.vocabulary
    length = int(vocabulary.lengths[id])
    unit = vocabulary.atom_name if length == 1 else f"{vocabulary.atom_name}s"
    facts = [f"id {id}", f"{length:,} {unit}" if length else "a special or added token"]
    if not vocabulary.parts(id):
        facts.append("an atom" if length == 1 else "no merge makes it")
    return f'{token_html(tokenizer, id)} <span class="wb-note">{" · ".join(facts)}</span>'


def _examples_of(id: int, table: pd.DataFrame) -> list[Example]:
    if "episode" in table:
        return [Example(id, episode=row.episode, step=row.step) for row in table.itertuples()]
    return [Example(id, passage) for passage in table.attrs["passages"]]


def _list_examples(table: pd.DataFrame) -> str:
    """List the examples. A click on one sends its number."""
    if table.empty:
        return note("Encoding this corpus never uses it at this step: it does not occur, or is always merged further.")
    if "episode" in table:
        return table_html(table, actions=range(len(table)))
    lines = []
    for number, example in enumerate(table.itertuples()):
        before, token, after = (_one_line(each) for each in (example.before, example.token, example.after))
        if example.token.isspace():
            token = html.escape(visible(example.token))
        passage = f'<code class="wb-text" dir="auto">…{before}<mark>{token}</mark>{after}…</code>'
        lines.append(f'<div class="wb-example" data-action="{number}" role="link" tabindex="0">{passage}</div>')
    return "".join(lines)


def _one_line(content: str) -> str:
    return html.escape(content.replace("\n", "↵").replace("\r", "␍").replace("\t", "⇥"))
