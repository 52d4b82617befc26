"""Compare: tokenizers side by side on the same data."""

from collections.abc import Container

import ipywidgets as ui

from workbench import analysis, plots
from workbench.analysis.actions import fit_settings
from workbench.analysis.coverage import too_short
from workbench.analysis.display import table_html
from workbench.analysis.inputs import is_actions
from workbench.analysis.trees import sample_tokens
from workbench.core.tokenizer import Tokenizer
from workbench.panel.data import Data, episodes_of
from workbench.panel.elements import (
    Html,
    Plot,
    action,
    button,
    card,
    field,
    note,
    row,
    sentence_field,
    show_if,
    text,
    typed_path,
)
from workbench.panel.matching import open_kept
from workbench.panel.session import Moment
from workbench.panel.views.base import View
from workbench.plots.tokens import key_to_pictures, sequence_html

_LEFT_OUT = ["renyi_efficiency_vocab", "n_intermediate", "n_unreachable"]
_SAMPLE_STEPS = 16


class CompareView(View):
    title = "Compare"
    needs_corpus = True

    def build(self) -> list[ui.Widget]:
        self.path = field(ui.Text, "Another tokenizer's folder, file or hub name", None)
        self.sample = sentence_field()
        self.kept = Html(self._on_click)
        self.metrics = Html()
        self.samples = Html()
        self.rates = Html()
        self.curves = Plot()
        self.overlap = Plot()
        self.rate_plot = Plot()
        self._rates_for: Data | None = None
        self.redraw_on(self.sample)

        keep = button("Keep this step", self.job(self.keep), "Keep the tokenizer at the timeline's step")
        adding = row(keep, self.path, button("Add", self.job(self.add)))
        measuring = row(button("Measure", self.job(self.measure_rates), primary=True))
        hint = "each scheme at the toolbar's size, on the same chunks and starting states; lower left is better"
        self._rate_card = card("Rate against distortion", hint, measuring, self.rate_plot, self.rates, wide=True)
        return [
            card("Tokenizers", "", adding, self.kept, self.metrics, wide=True),
            self._rate_card,
            card("Compression", "", self.curves),
            card("Vocabulary overlap", "the share of each row's tokens in each column", self.overlap),
            card("The same sample", "", self.samples, self.sample, wide=True),
        ]

    def keep(self) -> None:
        moment = self.session.moment()
        if moment:
            self.session.keep(moment.tokenizer)

    def add(self) -> None:
        self.session.keep_saved(typed_path(self.path))

    def measure_rates(self) -> None:
        moment = self.session.moment()
        assert moment and moment.data
        data = moment.data
        table = analysis.rate_distortion(
            episodes_of(data.training),
            None if data.held_out is None else episodes_of(data.held_out),
            vocab_size=self.context.planned_vocab_size(),
            **fit_settings(moment.quantizer),
        )
        self.rate_plot.show(plots.rate_distortion(table), id(table))
        self.rates.value = note(table.attrs["caption"]) + table_html(table)
        self._rates_for = data

    def draw(self, moment: Moment) -> None:
        assert moment.data
        show_if(moment.is_actions, self._rate_card)
        show_if(self._rates_for is moment.data, self.rate_plot, self.rates)
        show_if(not moment.is_actions, self.sample)
        tokenizers = self._tokenizers(moment)
        self.kept.value = self._list_kept(tokenizers)

        sample = moment.data.sample
        if moment.is_actions:
            sample = sample[:_SAMPLE_STEPS]
        elif self.sample.value:
            sample = self.sample.value
        blocks = []
        for name, tokenizer in tokenizers.items():
            tokens = sample_tokens(tokenizer, sample)
            blocks.append(note(f"{name}: {len(tokens):,} tokens"))
            blocks.append(sequence_html(tokenizer, tokens.ids))
        if moment.is_actions:
            keys = " ".join(dict.fromkeys(map(key_to_pictures, tokenizers.values())))
            blocks.append(note(f"The first {len(sample)} steps of the {moment.data.judged_name}. {keys}"))
        self.samples.value = "".join(blocks)
        self.metrics.add_class("wb-stale")

    def draw_later(self, moment: Moment) -> None:
        assert moment.data
        tokenizers = self._tokenizers(moment)
        corpus = moment.data.judged
        table = analysis.compare(tokenizers, corpus).drop(columns=_LEFT_OUT)
        remark = f"On the {moment.data.judged_name}."
        if any(map(too_short, table.pop("n_tokens"), table["vocab_size"])):
            remark += " That is too short to use a whole vocabulary, so many tokens are unused by chance."
        self.metrics.value = table_html(table) + note(remark)
        self.metrics.remove_class("wb-stale")
        self.curves.show(plots.compression(tokenizers, corpus), list(tokenizers))
        self.overlap.show(plots.overlap(tokenizers), list(tokenizers))

    def _tokenizers(self, moment: Moment) -> dict[str, Tokenizer]:
        """Return the current tokenizer, and the kept ones that can read the same data."""
        n_dims = _n_dims(moment.full)
        kept = {name: each for name, each in self.session.kept.items() if _n_dims(each) == n_dims}
        return {"this step": moment.tokenizer} | kept

    def _list_kept(self, comparable: Container[str]) -> str:
        entries = []
        for name in self.session.kept:
            opening = action("Open", f"open {name}") if name in comparable else " (for other data)"
            entries.append(text(name) + opening + action("Remove", f"drop {name}"))
        if not entries:
            return note("Keep a step or add a tokenizer, then train or load something else to compare with it.")
        return " &nbsp; ".join(entries)

    def _on_click(self, clicked: str) -> None:
        verb, name = clicked.split(" ", 1)
        if verb == "open":
            self.worker.submit(lambda: self.context.replace_run("Opening it", lambda: open_kept(self.session, name)))
        else:
            self.session.drop(name)
            self.worker.redraw()


def _n_dims(tokenizer: Tokenizer) -> int:
    """Count the dimensions of the actions that a tokenizer reads. One for text has 0."""
    return len(tokenizer.quantizer.names) if is_actions(tokenizer) else 0
