"""Try: encode your own text or an episode, stage by stage or beside others, and replay it merge by merge."""

from typing import TYPE_CHECKING, NamedTuple

import ipywidgets as ui
import pandas as pd

from workbench import analysis, plots
from workbench.analysis.actions import chunk_at
from workbench.analysis.display import figures_html
from workbench.analysis.examples import Example
from workbench.analysis.inputs import is_actions, is_text
from workbench.analysis.trees import REPLAY_COLUMNS, merges_applied, sample_tokens
from workbench.core.tokenizer import Tokenizer, Tokens
from workbench.panel.data import episodes_of
from workbench.panel.elements import Html, Plot, Slider, button, card, field, note, row, show_if, styled, typed_path
from workbench.panel.paged_list import PagedList
from workbench.panel.session import Moment
from workbench.panel.views.base import View
from workbench.panel.views.encodings import chunk_html, dropout_html, part_of, pipeline_html, side_by_side_html
from workbench.plots.tokens import key_to_pictures, links_html, token_html
from workbench.support.arrays import Array
from workbench.support.chips import chips_html
from workbench.text.bpe.tokenizer import BPETokenizer

if TYPE_CHECKING:
    from workbench import ActionTokenizer

_MAX_CHARS = 20_000
_PAGE_TOKENS = 30
_N_STEPS = 100
_N_STEPS_BEFORE = 10
_GREETING = "Tokenizers meet every script: naïve café, привет, مرحبا بالعالم, 你好世界, नमस्ते 👋🏽"


class _Subject(NamedTuple):
    """All that the encoding depends on."""

    tokenizer: Tokenizer
    text: str
    place: tuple[int, int, int]  # the episode, the step, and the identity of the data
    marked: int | None


class TryView(View):
    title = "Try"

    def build(self) -> list[ui.Widget]:
        self.text = field(ui.Textarea, "Your text", None, rows=2, value=_GREETING)
        self.mode = ui.ToggleButtons(options=["Pipeline", "Side by side"], style={"button_width": "auto"})
        self.path = field(ui.Text, "", None, placeholder="Another tokenizer's folder, file or hub name")
        self.others = Html(self._remove)
        self.dropout = field(ui.BoundedFloatText, "Dropout", 80, min=0, max=1, step=0.05)
        self.seed = field(ui.BoundedIntText, "Seed", 80, min=0, max=2**31 - 1)
        self.drawn = Html()
        self.replay = Slider(label="Replay")
        self.chips = Html()
        self.pictures = PagedList(_PAGE_TOKENS, lambda id: self.context.show_token(int(id)))
        self.key = Html()
        self.figures = Html()
        self.ids = Html()
        self.caption = Html()
        self.replayed = Html()
        self.tiling = Plot()
        self.replayed_tiling = Plot()
        self._episode = field(ui.BoundedIntText, "Episode", 90, min=0, max=0)
        self._step = field(ui.BoundedIntText, "Step", 90, min=0, max=0, step=1)
        self._part = Html()
        self._example: Example | None = None  # its token is marked while its place is shown
        self._is_example_due = False
        self._steps = range(0)  # the steps that are drawn
        self._merges = pd.DataFrame()  # the merges that encoding the sample applies
        self._subject: _Subject | None = None
        self.redraw_on(self.text, self._episode, self._step, self.replay, self.mode, self.dropout, self.seed)

        inputs = row(self.text, self._episode, self._step, self._part)
        self._adding = styled(row(self.path, button("Add", self.job(self.add))), "wb-grow")
        choosing = styled(row(self.mode, self._adding, self.figures), "wb-middle", "wb-spread")
        self._pictured = ui.VBox([self.pictures.widget, self.key])
        encoding = [inputs, choosing, self.tiling, self._pictured, self.chips, self.others, self.ids]
        drawing = row(self.dropout, self.seed)
        hint = "the chance that a merge is skipped, so that a model in training sees a word in several ways"
        self._dropout_card = card("With dropout", hint, drawing, self.drawn, wide=True)
        replaying = [row(self.replay), self.caption, self.replayed, self.replayed_tiling]
        return [
            card("Encode", "at the timeline's step", *encoding, wide=True),
            card("Merge by merge", "drag from the atoms to the tokens", *replaying, wide=True),
            self._dropout_card,
        ]

    def can_draw(self, moment: Moment) -> bool:
        return moment.data is not None or not moment.is_actions

    def show_example(self, example: Example) -> None:
        self._example = example
        self._is_example_due = True
        self.worker.redraw()

    def draw(self, moment: Moment) -> None:
        if self._example and self._is_example_due:
            self._is_example_due = False
            self._go_to(self._example)
        show_if(moment.is_actions, self._episode, self._step, self._part)
        show_if(moment.is_actions, self.tiling, self._pictured, self.replayed_tiling)
        show_if(not moment.is_actions, self.text, self.mode, self.replayed)
        is_side_by_side = not moment.is_actions and self.mode.value == "Side by side"
        show_if(is_side_by_side, self._adding, self.others)
        show_if(not is_side_by_side, self.figures, self.chips, self.ids)
        sample = self._sample(moment)
        if is_side_by_side and isinstance(sample, str):
            tokenizers = self._tokenizers(moment)
            self.others.value = side_by_side_html(tokenizers, sample, self.session.kept) + self._cut_note()
        place = (self._episode.value, self._step.value, id(moment.data))
        subject = _Subject(moment.tokenizer, self.text.value, place, self._marked(moment))
        if subject != self._subject:
            if isinstance(sample, str):
                self._draw_text(subject, sample)
            else:
                self._draw_chunk(moment, subject, sample)
            self._subject = subject
            with self.replay.hold_sync():
                self.replay.max = len(self._merges)
                self.replay.value = 0
        self._draw_replay(subject, sample)
        takes_dropout = isinstance(moment.tokenizer, BPETokenizer)
        show_if(takes_dropout, self._dropout_card)
        if takes_dropout and isinstance(sample, str):
            self.drawn.value = dropout_html(moment.tokenizer, sample, self.dropout.value, self.seed.value)

    def add(self) -> None:
        self.session.keep_saved(typed_path(self.path))

    def _remove(self, name: str) -> None:
        self.session.drop(name)
        self.worker.redraw()

    def _tokenizers(self, moment: Moment) -> dict[str, Tokenizer]:
        """Return the current tokenizer, what it was before any edits, and the kept ones that read text."""
        tokenizers = {"this step": moment.tokenizer}
        if before := self.session.before():
            tokenizers["before the edits"] = before
        return tokenizers | {name: each for name, each in self.session.kept.items() if is_text(each)}

    def _cut_note(self) -> str:
        is_cut = len(self.text.value) > _MAX_CHARS
        return note(f"Only the first {_MAX_CHARS:,} characters are encoded.") if is_cut else ""

    def _sample(self, moment: Moment) -> str | Array:
        if not moment.is_actions or moment.data is None:
            return self.text.value[:_MAX_CHARS]
        episodes = episodes_of(moment.data.whole)
        self._episode.max = len(episodes) - 1
        episode = episodes[self._episode.value]
        self._step.max = len(episode) - 1
        self._part.value = note(part_of(moment.data, episode))
        return episode

    def _go_to(self, example: Example) -> None:
        if example.text:
            self.text.value = example.text
            self.mode.value = "Pipeline"
            return
        for widget, value in ((self._episode, example.episode), (self._step, example.step)):
            widget.max = max(widget.max, value)
            widget.value = value

    def _marked(self, moment: Moment) -> int | None:
        example = self._example
        if example is None:
            return None
        if moment.is_actions:
            is_shown = not example.text and (example.episode, example.step) == (self._episode.value, self._step.value)
        else:
            is_shown = example.text == self.text.value
        return example.id if is_shown else None

    def _draw_text(self, subject: _Subject, sample: str) -> None:
        tokenizer = subject.tokenizer
        assert is_text(tokenizer)
        tokens = sample_tokens(tokenizer, sample)
        self.chips.value = pipeline_html(tokenizer, sample, tokens, subject.marked) + self._cut_note()
        figures = {"n_tokens": len(tokens), "n_characters": len(sample), "bytes_per_token": _bytes_each(tokens)}
        self.figures.value = figures_html(figures)
        self.ids.value = f"<pre>{tokens.ids}</pre>"
        self._merges = analysis.replay(tokenizer, sample).drop_duplicates("n_merges")

    def _draw_chunk(self, moment: Moment, subject: _Subject, episode: Array) -> None:
        """Draw the chunk that holds the chosen step."""
        tokenizer = moment.action_tokenizer
        chunk = chunk_at(tokenizer, episode, self._step.value)
        n_skipped = 0
        if len(chunk.steps) > _N_STEPS:
            n_skipped = max(self._step.value - chunk.steps.start - _N_STEPS_BEFORE, 0)
        self._steps = chunk.steps[n_skipped:][:_N_STEPS]
        self.tiling.show(plots.tiling(tokenizer, episode, marked=subject.marked, steps=self._steps), subject.place)
        self.chips.value = chunk_html(tokenizer, episode, chunk)
        self._draw_pictures(tokenizer, subject, episode, chunk.ids)
        n_tokens, n_steps = len(chunk.ids), len(chunk.steps)
        figures = {"n_tokens": n_tokens, "n_steps": n_steps, "tokens_per_step": n_tokens / n_steps}
        self.figures.value = figures_html(figures)
        self.ids.value = f"<pre>{chunk.ids}</pre>"
        self._merges = pd.DataFrame(merges_applied(tokenizer, chunk.ids), columns=REPLAY_COLUMNS)

    def _draw_pictures(self, tokenizer: "ActionTokenizer", subject: _Subject, episode: Array, ids: list[int]) -> None:
        """Open at the marked token, or else at the first that covers the chosen step."""
        cells = analysis.tiling(tokenizer, episode, steps=range(self._step.value, self._step.value + 1))
        places = cells["position"][cells["id"] == subject.marked].tolist()
        if not places and subject.marked in ids:  # a FAST token belongs to no one step
            places = [ids.index(subject.marked)]
        first = min(places or cells["position"][cells["position"] >= 0], default=0)
        self.pictures.show(len(ids), lambda page: links_html(tokenizer, ids[page], subject.marked), subject=subject)
        self.pictures.turn(first // _PAGE_TOKENS)
        self.key.value = note(f"{key_to_pictures(tokenizer)} Click one for its tree.")

    def _draw_replay(self, subject: _Subject, sample: str | Array) -> None:
        n_applied = min(self.replay.value, len(self._merges))
        if n_applied == 0:
            earlier = subject.tokenizer.truncate(0)
            latest_id = None
            happened = "The atoms"
        else:
            merge = self._merges.iloc[n_applied - 1]
            earlier = subject.tokenizer.truncate(merge["n_merges"])
            latest_id = int(merge["id"])
            happened = f"Merge {merge['n_merges']:,} makes {token_html(subject.tokenizer, latest_id)}"
        if isinstance(sample, str):
            tokens = sample_tokens(earlier, sample)
            n_tokens = len(tokens)
            self.replayed.value = chips_html(tokens, tokens.ids, marked=[latest_id])
        else:
            assert is_actions(earlier)
            n_tokens = len(chunk_at(earlier, sample, self._steps.start).ids)
            self.replayed_tiling.show(plots.tiling(earlier, sample, marked=latest_id, steps=self._steps), subject.place)
        self.caption.value = f"{happened}: {n_tokens:,} tokens"
        if n_applied and is_actions(earlier) and not earlier.encoder.has_fixed_cells:
            self.caption.value += note("This scheme searches afresh at each size, so it may not use that token yet.")


def _bytes_each(tokens: Tokens) -> float:
    if not tokens:
        return 0.0
    _, n_bytes = tokens.byte_offsets[-1]
    return n_bytes / len(tokens)
