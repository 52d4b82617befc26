"""Compare: tokenizers side by side on the same data."""

from typing import Any

import ipywidgets as ui

from workbench import analysis, plots
from workbench.actions.quantizers.levels import Quantizer
from workbench.actions.serializers.base import Serializer
from workbench.actions.tokenizer import ActionTokenizer
from workbench.analysis.display import table_html
from workbench.analysis.structure import sample_tokens
from workbench.loading import load_tokenizer
from workbench.schemes import resume
from workbench.support.chips import chips_html
from workbench.widgets.elements import Html, Plot, action, button, card, field, note, row, show_if, text
from workbench.widgets.session import Moment, with_unit_levels
from workbench.widgets.views.base import View

_LEFT_OUT = ["n_tokens", "renyi_efficiency_vocab", "n_intermediate", "n_unreachable"]


class CompareView(View):
    title = "Compare"
    needs_corpus = True

    def build(self) -> list[Any]:
        self.path = field(ui.Text, "Another tokenizer's folder, file or hub name", None)
        self.sample = ui.Text(placeholder="Type a sentence of your own", layout={"width": "auto", "margin": "0"})
        self._kept, self.metrics, self._samples, self.rates = Html(self._on_click), Html(), Html(), Html()
        self._curves, self._overlap, self._rate_plot = Plot(), Plot(), Plot()
        self._rates_for: Any = None
        self.redraw_on(self.sample)
        adding = row(
            button(
                "Keep this step", lambda: self.worker.submit(self.keep), "Keep the tokenizer at the timeline's step"
            ),
            self.path,
            button("Add", lambda: self.worker.submit(self.add)),
        )
        measuring = row(button("Measure", lambda: self.worker.submit(self.measure_rates), primary=True))
        hint = "four schemes at the toolbar's size, on the same chunks and starting states; lower left is better"
        self._rate_card = card("Rate against distortion", hint, measuring, self._rate_plot, self.rates, wide=True)
        return [
            card("Tokenizers", "", adding, self._kept, self.metrics, wide=True),
            self._rate_card,
            card("Compression", "", self._curves),
            card("Vocabulary overlap", "the share of each row's tokens in each column", self._overlap),
            card("The same sample", "", self._samples, self.sample, wide=True),
        ]

    def keep(self) -> None:
        if moment := self.session.moment():
            self.session.keep(moment.tokenizer)

    def add(self) -> None:
        if not (path := self.path.value.strip().strip('"')):
            raise ValueError("Give the tokenizer's folder, file or name first.")
        tokenizer = load_tokenizer(path)
        self.session.keep(with_unit_levels(tokenizer) if isinstance(tokenizer, Serializer) else tokenizer, path[-40:])

    def measure_rates(self) -> None:
        moment = self.session.moment()
        assert moment and moment.data
        quantizer, data = moment.run.quantizer, moment.data
        settings: dict[str, Any] = (
            {"max_error": quantizer.max_error, "order": quantizer.order} if isinstance(quantizer, Quantizer) else {}
        )
        vocab_size = self.context.planned_vocab_size()
        table = analysis.rate_distortion(
            data.training, data.judged, vocab_size=vocab_size, horizon=quantizer.horizon, **settings
        )
        self._rate_plot.show(plots.rate_distortion(table), id(table))
        hollow = note(f"On the {data.judged_name}. A hollow point had moves out of range, which were clipped.")
        self.rates.value, self._rates_for = hollow + table_html(table), data

    def draw(self, moment: Moment) -> None:
        assert moment.data
        show_if(moment.is_actions, self._rate_card)
        show_if(self._rates_for is moment.data, self._rate_plot, self.rates)
        show_if(not moment.is_actions, self.sample)
        tokenizers, blocks = self._tokenizers(moment), []
        kept = (
            text(name)
            + (action("Open", f"open {name}") if name in tokenizers else " (for other data)")
            + action("Remove", f"drop {name}")
            for name in self.session.kept
        )
        empty = note("Keep a step or add a tokenizer, then train or load something else to compare with it.")
        self._kept.value = " &nbsp; ".join(kept) or empty
        for name, tokenizer in tokenizers.items():
            tokens = sample_tokens(
                tokenizer, moment.data.sample[:16] if moment.is_actions else self.sample.value or moment.data.sample
            )
            blocks.append(note(f"{name}: {len(tokens):,} tokens") + chips_html(tokens, tokens.ids))
        self._samples.value = "".join(blocks)
        self.metrics.add_class("wb-stale")

    def draw_later(self, moment: Moment) -> None:
        assert moment.data
        tokenizers, corpus = self._tokenizers(moment), moment.data.judged
        table = analysis.compare(tokenizers, corpus).drop(columns=_LEFT_OUT)
        self.metrics.value = table_html(table) + note(f"On the {moment.data.judged_name}.")
        self.metrics.remove_class("wb-stale")
        self._curves.show(plots.compression(tokenizers, corpus), list(tokenizers))
        self._overlap.show(plots.overlap(tokenizers), list(tokenizers))

    def _tokenizers(self, moment: Moment) -> dict[str, Any]:
        """The current one, and those kept that can read the same data."""

        def width(tokenizer: Any) -> int:
            return len(tokenizer.quantizer.names) if isinstance(tokenizer, ActionTokenizer) else 0

        kept = {name: each for name, each in self.session.kept.items() if width(each) == width(moment.run)}
        return {"this step": moment.tokenizer} | kept

    def _on_click(self, clicked: str) -> None:
        verb, name = clicked.split(" ", 1)
        if verb == "open":
            self.worker.submit(lambda: self.context.replace_run("Opening it", lambda: self._open(name)))
        else:
            self.session.kept = {other: each for other, each in self.session.kept.items() if other != name}
            self.worker.redraw()

    def _open(self, name: str) -> None:
        """As a run that can go on, if this is its corpus."""
        assert self.session.data
        tokenizer, code = self.session.kept[name], f"panel.kept[{name!r}]"
        try:
            self.session.start(
                self.session.data, resume(tokenizer, self.session.data.training), f"wb.resume({code}, training)"
            )
        except ValueError:
            self.session.start(self.session.data, tokenizer, code)
