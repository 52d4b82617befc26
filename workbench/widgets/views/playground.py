"""Try: encode your own text or an episode, and replay it merge by merge."""

from typing import Any

import ipywidgets as ui

from workbench import analysis, plots
from workbench.analysis.display import figures_html, shown
from workbench.analysis.structure import sample_tokens
from workbench.support.chips import chips_html
from workbench.widgets.elements import Html, Plot, Slider, card, field, note, row, show_if
from workbench.widgets.session import Moment
from workbench.widgets.views.base import View

_MAX_CHARS, _N_STEPS = 20_000, 100
_GREETING = "Tokenizers meet every script: naïve café, привет, مرحبا بالعالم, 你好世界, नमस्ते 👋🏽"


class TryView(View):
    title = "Try"

    def build(self) -> list[Any]:
        self.text = field(ui.Textarea, "Your text", None, rows=3, value=_GREETING)
        self._episode = field(ui.BoundedIntText, "Episode", 90, min=0, max=0)
        self._first = field(ui.BoundedIntText, "From step", 90, min=0, max=0, step=1)
        self.replay = Slider(label="Replay")
        self.chips, self.figures, self._ids, self.caption, self._replayed = Html(), Html(), Html(), Html(), Html()
        self._tiling, self._replayed_tiling = Plot(), Plot()
        self._steps: Any = None
        self._subject: tuple[Any, ...] = ()
        self.redraw_on(self.text, self._episode, self._first, self.replay)
        inputs, slider = row(self.text, self._episode, self._first), row(self.replay)
        return [
            card(
                "Encode", "at the timeline's step", inputs, self.figures, self._tiling, self.chips, self._ids, wide=True
            ),
            card(
                "Merge by merge",
                "drag from the atoms to the tokens",
                slider,
                self.caption,
                self._replayed,
                self._replayed_tiling,
                wide=True,
            ),
        ]

    def _is_ready(self, moment: Moment | None) -> bool:
        return moment is not None and (moment.data is not None or not moment.is_actions)

    def draw(self, moment: Moment) -> None:
        show_if(moment.is_actions, self._episode, self._first, self._tiling, self._replayed_tiling)
        show_if(not moment.is_actions, self.text, self._replayed)
        tokenizer, sample = moment.tokenizer, self._sample(moment)
        subject = (tokenizer, self.text.value, self._episode.value, self._first.value, id(moment.data))
        if subject != self._subject:
            tokens = sample_tokens(tokenizer, sample)
            self._show_tokens(moment, sample, tokens)
            self._steps, self._subject = analysis.replay(tokenizer, sample), subject
            with self.replay.hold_sync():
                self.replay.max, self.replay.value = len(self._steps), 0
        step = self._steps.iloc[n_applied - 1] if (n_applied := min(self.replay.value, len(self._steps))) else None
        earlier, latest = (
            (tokenizer.truncate(0), None) if step is None else (tokenizer.truncate(step["n_merges"]), step["id"])
        )
        tokens = sample_tokens(earlier, sample)
        happened = "The atoms" if step is None else f"Merge {step['n_merges']:,} makes {shown('token', step['token'])}"
        self.caption.value = f"{happened}: {len(tokens):,} tokens"
        if moment.is_actions:
            self._replayed_tiling.show(plots.tiling(earlier, sample, marked=latest), subject[2:])
        else:
            self._replayed.value = chips_html(tokens, tokens.ids, marked=[latest])

    def _sample(self, moment: Moment) -> Any:
        if not moment.is_actions or moment.data is None:
            return self.text.value[:_MAX_CHARS]
        self._episode.max = len(moment.data.whole) - 1
        episode = moment.data.whole[self._episode.value]
        self._first.max = len(episode) - 1
        return episode[self._first.value :][:_N_STEPS]

    def _show_tokens(self, moment: Moment, sample: Any, tokens: Any) -> None:
        if moment.is_actions:
            self._tiling.show(plots.tiling(moment.tokenizer, sample), (self._episode.value, self._first.value))
            figures = {"n_tokens": len(tokens), "n_steps": len(sample), "tokens_per_step": len(tokens) / len(sample)}
            self.chips.value = ""
        else:
            n_bytes = tokens.byte_offsets[-1][1] if tokens else 0
            figures = {
                "n_tokens": len(tokens),
                "n_characters": len(sample),
                "bytes_per_token": n_bytes / max(len(tokens), 1),
            }
            cut = note(f"Only the first {_MAX_CHARS:,} characters are encoded.") * (len(self.text.value) > _MAX_CHARS)
            self.chips.value = chips_html(tokens, tokens.ids, with_ids=True) + cut
        self.figures.value, self._ids.value = figures_html(figures), f"<pre>{tokens.ids}</pre>"
