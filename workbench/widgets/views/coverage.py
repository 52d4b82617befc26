"""Coverage: how the vocabulary is used, and whom it serves."""

from typing import Any

import ipywidgets as ui

from workbench import analysis, plots
from workbench.analysis.display import figures_html, shown, table_html
from workbench.analysis.metrics import STATUSES
from workbench.widgets.elements import Html, Plot, card, field, note, row, show_if
from workbench.widgets.session import Moment
from workbench.widgets.views.base import View

_MEANINGS = {
    "intermediate": "formed while encoding, but merged further at least 95% of the time",
    "unused": "never formed on this data",
    "unreachable": "not even their own atoms encode to them",
}
_N_LISTED = 40


class CoverageView(View):
    title = "Coverage"
    needs_corpus = True

    def build(self) -> list[Any]:
        self.figures, self._wasted, self._group_table = Html(), Html(), Html()
        self._coverage, self._frequency, self._lengths, self._compression = Plot(), Plot(), Plot(), Plot()
        self._groups, self._tiling, self._bins = Plot(), Plot(), Plot()
        self._episode = field(ui.BoundedIntText, "Episode", 90, min=0, max=0)
        self.redraw_on(self._episode)
        self._action_cards = [
            card("An episode, tiled", "each colour is one token", row(self._episode), self._tiling, wide=True),
            card("Bin use", "per dimension", self._bins, wide=True),
        ]
        self._group_card = card("By group", "on the whole corpus", self._groups, self._group_table, wide=True)
        show_if(False, self._group_card)
        return [
            card("At this step", "", self.figures, wide=True),
            card("Coverage", "how few tokens cover how much", self._coverage),
            card("Compression", "to choose a size", self._compression),
            card("Rank against frequency", "", self._frequency),
            card("Token lengths", "", self._lengths),
            *self._action_cards,
            self._group_card,
            card("Tokens that earn little", "newest first", self._wasted, wide=True),
        ]

    def draw(self, moment: Moment) -> None:
        assert moment.data
        run, corpus, step = moment.run, moment.data.judged, moment.step
        show_if(moment.is_actions, *self._action_cards)
        metrics = analysis.summary(run, corpus, n_merges=step)
        left_out = ("vocab_size", "n_tokens", "renyi_efficiency_vocab", *(f"n_{status}" for status in STATUSES))
        measured = note(f"{metrics['n_tokens']:,} tokens, on the {moment.data.judged_name}.")
        self.figures.value = figures_html({name: x for name, x in metrics.items() if name not in left_out}) + measured
        self._coverage.show(plots.coverage(run, corpus, n_merges=step), id(corpus))
        self._frequency.show(plots.rank_frequency(run, corpus, n_merges=step), id(corpus))
        self._lengths.show(plots.token_lengths(run, corpus, n_merges=step), id(corpus))

    def draw_later(self, moment: Moment) -> None:
        assert moment.data
        run, corpus, step = moment.run, moment.data.judged, moment.step
        self._compression.show(plots.compression(run, corpus, n_merges=step), id(corpus))
        table, lists = analysis.vocabulary(run, corpus, n_merges=step), []
        for status, meaning in _MEANINGS.items():
            found = table[table["status"] == status]
            newest = found.nlargest(_N_LISTED // 4 if moment.is_actions else _N_LISTED, "rank")
            chips = " ".join(shown("token", token) for token in newest["token"]) + " …" * (len(found) > len(newest))
            lists.append(f'<div><b>{len(found):,} {status}</b> <span class="wb-note">{meaning}</span></div>')
            lists.append(f'<div style="line-height:24px;margin-bottom:6px">{chips}</div>')
        self._wasted.value = "".join(lists)
        if moment.is_actions:
            self._episode.max = len(corpus) - 1
            self._tiling.show(plots.tiling(moment.tokenizer, corpus[self._episode.value][:600]), self._episode.value)
            self._bins.show(plots.bin_use(run.quantizer, corpus), id(run.quantizer))
        has_groups = len(getattr(moment.data.whole, "groups", ())) > 1
        show_if(has_groups, self._group_card)
        if has_groups:
            groups = analysis.by_group(moment.tokenizer, moment.data.whole)
            self._groups.show(plots.by_group(groups), id(corpus))
            self._group_table.value = table_html(groups, max_rows=40) + note(_evenness(groups, moment.is_actions))


def _evenness(groups: Any, is_actions: bool) -> str:
    if "parity" in groups:
        index = analysis.gini(groups["parity"])
        return f"Gini index of their tokens: {index:.3f}. The groups have as many lines, so are taken as parallel."
    costs, unit = (groups["tokens_per_step"], "step") if is_actions else (1 / groups["bytes_per_token"], "byte")
    return f"Gini index of tokens per {unit}: {analysis.gini(costs):.3f}." + " Parity needs parallel text." * (
        not is_actions
    )
