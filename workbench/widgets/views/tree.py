"""Merge tree: the vocabulary, and how the chosen token is built and used."""

from typing import Any

import ipywidgets as ui
import numpy as np
import pandas as pd

from workbench import analysis, plots
from workbench.actions.episodes import Episodes
from workbench.analysis.display import shown, table_html
from workbench.analysis.metrics import token_columns
from workbench.analysis.usage import labels, remembered
from workbench.text.corpus.documents import TextCorpus
from workbench.widgets.elements import Html, Plot, action, button, card, field, note, row, show_if, styled, text
from workbench.widgets.session import Moment
from workbench.widgets.views.base import View

_PAGE_ROWS = 12
_ORDERS = {"Newest": ("rank", -1), "Oldest": ("id", 1), "Longest": ("length", -1), "Most used": ("uses", -1)}


class TreeView(View):
    title = "Merge tree"

    def build(self) -> list[Any]:
        self.chosen: int | None = None  # None follows the latest token
        self._page, self._shown = 0, dict[str, tuple[Any, ...]]()
        self.search = field(ui.Text, "Search", None, placeholder="part of a token, or id:123")
        self.order = field(ui.Dropdown, "Sort", 110, options=list(_ORDERS))
        self.sentence = ui.Text(placeholder="Type a sentence of your own", layout={"width": "auto", "margin": "0"})
        self.table, self._position, self.about, self._examples = Html(self.choose), Html(), Html(self.choose), Html()
        self.tree, self._descendants, self._forest = Plot(self.choose), Plot(self.choose), Plot(self.choose)
        self._footprint, self._motion, self._leaf = Plot(), Plot(), Html()
        for widget in (self.search, self.order):
            widget.observe(lambda _: self._turn(-self._page), "value")
        self.redraw_on(self.sentence)
        paging = row(button("Previous", lambda: self._turn(-1)), button("Next", lambda: self._turn(1)), self._position)
        self._action_cards = [
            card("Footprint", "the cells it covers, in bins from zero", self._footprint),
            card("Motion", "what it adds to the actions, from rest", self._motion),
        ]
        return [
            card("Vocabulary", "click a row", row(self.search, self.order), self.table, styled(paging, "wb-middle")),
            card("Tree", "click a node to walk to it; ▸ hides more", self.about, self.tree),
            *self._action_cards,
            card("Built from it", "its earliest descendants; click one", self._leaf, self._descendants),
            card("Examples", "where encoding uses it", self._examples),
            card(
                "Forest",
                "the trees of a whole sentence or sample; scroll sideways",
                self._forest,
                self.sentence,
                wide=True,
            ),
        ]

    def choose(self, id: str) -> None:
        self.chosen = int(id) if id.lstrip("-").isdecimal() else None
        self.worker.redraw()

    def draw(self, moment: Moment) -> None:
        run, id = moment.run, self._token(moment)
        show_if(moment.is_actions, *self._action_cards)
        show_if(not moment.is_actions, self.sentence)
        if self._is_new("table", run, moment.step, self.search.value, self.order.value, self._page):
            self._list(moment)
        if self._is_new("token", run, id, self.chosen):
            self.about.value = self._describe(moment, id)
            self.tree.show(plots.merge_tree(run, id, max_width=52))
            self._examples.add_class("wb-stale")
            if moment.is_actions:
                self._footprint.show(plots.footprint(run, id))
                self._motion.show(plots.motion(run, id), id)
        if self._is_new("descendants", run, moment.step, id):
            figure = plots.descendants(run, id, n_merges=moment.step)
            is_leaf = len(figure.data[0].ids) == 1
            self._leaf.value = '<div class="wb-empty">No token is built from it at this step.</div>' * is_leaf
            show_if(not is_leaf, self._descendants)
            self._descendants.show(figure, id)

    def draw_later(self, moment: Moment) -> None:
        data, id = moment.data, self._token(moment)
        sample = (
            (data.sample if data else None)
            if moment.is_actions
            else self.sentence.value or (data.sample if data else "")
        )
        show_if(sample is not None and len(sample), self._forest)
        if sample is not None and len(sample):
            self._forest.show(plots.forest(moment.tokenizer, sample, max_tokens=6 if moment.is_actions else 16))
        if data and isinstance(data.whole, TextCorpus | Episodes):
            self._examples.value = _examples(analysis.examples(moment.tokenizer, id, data.whole, 6))
        else:
            self._examples.value = note("Load a corpus to see examples.")
        self._examples.remove_class("wb-stale")

    def _token(self, moment: Moment) -> int:
        run, id = moment.run, self.chosen
        if id is not None and 0 <= id < len(run._lengths) and run._lengths[id] and run._ranks[id] < moment.step:
            return id
        return int(np.flatnonzero(run._lengths)[0]) if moment.latest_id is None else moment.latest_id

    def _is_new(self, part: str, *inputs: Any) -> bool:
        is_new, self._shown[part] = self._shown.get(part) != inputs, inputs
        return is_new

    def _turn(self, n_pages: int) -> None:
        self._page = max(self._page + n_pages, 0)
        self.worker.redraw()

    def _list(self, moment: Moment) -> None:
        run, (column, sign), query = moment.run, _ORDERS[self.order.value], self.search.value
        corpus = moment.data.judged if moment.data and column == "uses" else None
        self._shown.pop("table")  # measuring may be stopped
        columns = token_columns(run, corpus, moment.step)
        rows = np.argsort(sign * columns.get(column, columns["count"]), kind="stable")
        if query.startswith("id:") and query[3:].strip().isdecimal():
            rows = rows[columns["id"][rows] == int(query[3:20])]
        elif query:
            folded = remembered("folded", run, run, lambda: [label.casefold() for label in labels(run)])
            wanted = query.replace("␣", " ").replace("↵", "\n").casefold()
            rows = rows[np.array([wanted in label for label in folded])[columns["id"][rows]]]
        self._page = min(self._page, max(len(rows) - 1, 0) // _PAGE_ROWS)
        first = self._page * _PAGE_ROWS
        page = rows[first : first + _PAGE_ROWS]
        table = pd.DataFrame(
            {name: columns[name][page] for name in ("id", "length", "rank", "uses" if corpus else "count")}
        )
        table.insert(1, "token", pd.Series(run._labels(table["id"].tolist()), dtype=object))
        self.table.value = table_html(table, clickable=True) if len(page) else note("No token matches.")
        self._position.value = note(f"{first + 1:,}–{first + len(page):,} of {len(rows):,}" if len(page) else "")
        self._is_new("table", run, moment.step, query, self.order.value, self._page)

    def _describe(self, moment: Moment, id: int) -> str:
        run, length = moment.run, int(moment.run._lengths[id])
        facts = f"id {id} · {length:,} {run._atom_name}{'s' * (length != 1)}"
        facts += "" if run._parts(id) else " · an atom" if length == 1 else " · no merge makes it"
        follow = action("Follow the latest", "latest") * (self.chosen is not None)
        return f'{shown("token", run.token_label(id))} <span class="wb-note">{facts}</span>{follow}'


def _examples(table: pd.DataFrame) -> str:
    if table.empty:
        return note("None found: at this step it is rare, or always merged further.")
    if "episode" in table:
        return table_html(table)
    lines = (
        f'<div dir="auto" style="margin-bottom:5px">{text("…" + _one_line(each.before))}'
        f"<mark>{text(_one_line(each.token))}</mark>{text(_one_line(each.after) + '…')}</div>"
        for each in table.itertuples()
    )
    return "".join(lines)


def _one_line(content: str) -> str:
    return content.replace("\n", "↵").replace("\r", "␍").replace("\t", "⇥")
