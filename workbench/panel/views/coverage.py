"""Coverage: how the vocabulary is used, and whom it serves."""

from functools import partial

import ipywidgets as ui
import pandas as pd

from workbench import analysis, plots
from workbench.analysis.coverage import FEW_USES, STATUSES, WASTE_KINDS, Waste, small_data_notice, too_short, waste
from workbench.analysis.display import figures_html, table_html
from workbench.analysis.inputs import is_shared
from workbench.core.tokenizer import Tokenizer
from workbench.panel.data import Data, each_of, episodes_of, has_samples
from workbench.panel.elements import Html, Plot, card, field, note, row, show_if, warning
from workbench.panel.paged_list import PagedList
from workbench.panel.session import Moment
from workbench.panel.views.base import View
from workbench.panel.views.encodings import part_of
from workbench.plots.tokens import key_to_pictures, links_html
from workbench.support.arrays import Array

_LEFT_OUT = ("vocab_size", "n_tokens", "renyi_efficiency_vocab", *(f"n_{status}" for status in STATUSES))
_N_LISTED = 40
_PAGE_GROUPS = 40
_TILED_STEPS = 600


class CoverageView(View):
    title = "Coverage"
    needs_corpus = True

    def build(self) -> list[ui.Widget]:
        self.figures = Html()
        self.wasted_note = Html()
        self.wasted_headings = {kind: Html() for kind in WASTE_KINDS}
        self.wasted = {kind: PagedList(_N_LISTED, lambda id: self.context.show_token(int(id))) for kind in WASTE_KINDS}
        self.group_table = PagedList(_PAGE_GROUPS)
        self.group_note = Html()
        self.coverage = Plot()
        self.frequency = Plot()
        self.lengths = Plot()
        self.compression = Plot()
        self.groups = Plot()
        self.tiling = Plot()
        self.bins = Plot()
        self._episode = field(ui.BoundedIntText, "Episode", 90, min=0, max=0)
        self.redraw_on(self._episode)

        self._part = Html()
        choosing = row(self._episode, self._part)
        self._tiling_card = card("An episode, tiled", "each id has one colour", choosing, self.tiling, wide=True)
        self._bins_card = card("Bin use", "per dimension", self.bins, wide=True)
        by_group = [self.groups, self.group_table.widget, self.group_note]
        self._group_card = card("By group", "ranked where groups say the same thing", *by_group, wide=True)
        show_if(False, self._group_card)
        lists = [widget for kind in WASTE_KINDS for widget in (self.wasted_headings[kind], self.wasted[kind].widget)]
        wasted_hint = f"fewer than {FEW_USES} uses, newest first; click one for its tree"
        return [
            card("At this step", "", self.figures, wide=True),
            card("Coverage", "how few tokens cover how much", self.coverage),
            card("Compression", "to choose a size", self.compression),
            card("Rank against frequency", "", self.frequency),
            card("Token lengths", "", self.lengths),
            self._tiling_card,
            self._bins_card,
            self._group_card,
            card("Tokens that earn little", wasted_hint, self.wasted_note, *lists, wide=True),
        ]

    def draw(self, moment: Moment) -> None:
        assert moment.data
        corpus = moment.data.judged
        show_if(moment.is_actions, self._tiling_card)
        show_if(_has_bins(moment), self._bins_card)
        metrics = analysis.summary(moment.full, corpus, n_merges=moment.step)
        figures = {name: value for name, value in metrics.items() if name not in _LEFT_OUT}
        whose = f" of {self.session.robot} alone" if self.session.robot else ""
        measured = f"{metrics['n_tokens']:,} tokens, on the {moment.data.judged_name}{whose}."
        if too_short(metrics["n_tokens"], metrics["vocab_size"]):
            measured += " That is too few to use the whole vocabulary, so the share used is understated."
        self.figures.value = figures_html(figures) + note(measured)
        self.coverage.show(plots.coverage(moment.full, corpus, n_merges=moment.step), id(corpus))
        self.frequency.show(plots.rank_frequency(moment.full, corpus, n_merges=moment.step), id(corpus))
        self.lengths.show(plots.token_lengths(moment.full, corpus, n_merges=moment.step), id(corpus))

    def draw_later(self, moment: Moment) -> None:
        assert moment.data
        corpus = moment.data.judged
        self.compression.show(plots.compression(moment.full, corpus, n_merges=moment.step), id(corpus))
        self._draw_waste(moment, moment.data)
        if moment.is_actions:
            self._draw_actions(moment, moment.data)
        self._draw_groups(moment, moment.data)

    def _draw_waste(self, moment: Moment, data: Data) -> None:
        found, whose = self._waste(moment, data)
        source = ("whole corpus" if found.is_on_whole else data.judged_name) + whose
        notice = small_data_notice(found.n_tokens, int(moment.full.vocabulary.sizes_by_step[moment.step]))
        judged_on = note(f"In the {found.n_tokens:,} tokens of the {source}. {key_to_pictures(moment.full)}")
        self.wasted_note.value = judged_on + (warning(notice) if notice else "")
        for kind, ids in found.ids.items():
            self.wasted_headings[
                kind
            ].value = f'<b>{len(ids):,} {kind}</b> <span class="wb-note">{WASTE_KINDS[kind]}</span>'
            self.wasted[kind].show(len(ids), partial(_page_html, moment.full, ids), subject=id(data))

    def _waste(self, moment: Moment, data: Data) -> tuple[Waste, str]:
        """Return the waste, and on whom it is judged: a shared token that this robot never uses may serve another."""
        shared = self.session.tokenizer()
        if not is_shared(shared):
            return waste(moment.full, data.judged, data.whole, moment.step), ""
        by_robot = each_of(self.session.loaded or {})
        judged = {robot: episodes_of(each.judged) for robot, each in by_robot.items()}
        whole = {robot: episodes_of(each.whole) for robot, each in by_robot.items()}
        return waste(shared, judged, whole), f" of {' and '.join(by_robot)}"

    def _draw_actions(self, moment: Moment, data: Data) -> None:
        episodes = episodes_of(data.whole)
        self._episode.max = len(episodes) - 1
        episode = episodes[self._episode.value]
        self._part.value = note(part_of(data, episode))
        self.tiling.show(plots.tiling(moment.action_tokenizer, episode, steps=range(_TILED_STEPS)), self._episode.value)
        if _has_bins(moment):
            self.bins.show(plots.bin_use(moment.quantizer, episodes_of(data.judged)), id(moment.quantizer))

    def _draw_groups(self, moment: Moment, data: Data) -> None:
        """Every group of text gives its share to the held-out part. Tasks do not, so those trained on are compared."""
        corpus, source = data.judged, f"the {data.judged_name}"
        if moment.is_actions and data.held_out is not None and not data.is_foreign:
            corpus, source = data.training, "the training episodes, since a held-out task would seem worse served"
        if not has_samples(corpus) or len(corpus.groups) <= 1:
            show_if(False, self._group_card)
            return
        show_if(True, self._group_card)
        groups = analysis.by_group(moment.tokenizer, corpus)
        self.groups.show(plots.by_group(groups), id(corpus))
        self.group_table.show(len(groups), lambda page: table_html(groups[page]), subject=id(corpus))
        self.group_note.value = note(f"On {source}. {_evenness(groups, moment.is_actions)}")


def _has_bins(moment: Moment) -> bool:
    """A scheme that chooses its moves along with its tokens has none to show."""
    return moment.is_actions and moment.full_action_tokenizer.encoder.has_fixed_cells


def _page_html(tokenizer: Tokenizer, ids: Array, page: slice) -> str:
    return links_html(tokenizer, ids[page].tolist())


def _evenness(groups: pd.DataFrame, is_actions: bool) -> str:
    if "parity" in groups:
        index = analysis.gini(groups["parity"])
        return f"Gini index of the {groups['parity'].count():,} parallel groups' tokens: {index:.3f}."
    if is_actions:
        index = analysis.gini(groups["tokens_per_step"])
        return f"Gini index of tokens per step: {index:.3f}."
    return "The groups are not ranked, since they are not translations of each other, line for line."
