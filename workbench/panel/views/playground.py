"""Try: encode your own text or an episode, stage by stage or beside others, and replay its merges or its tokens."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from workbench import analysis, plots
from workbench.analysis.actions import EncodedChunk, chunk_at
from workbench.analysis.display import figures_html
from workbench.analysis.inputs import is_text
from workbench.analysis.trees import REPLAY_COLUMNS, merges_applied, sample_tokens, tokens_after
from workbench.core.tokenizer import Tokenizer
from workbench.panel.data import Data
from workbench.panel.drawing import WIDE, Card, quick
from workbench.panel.elements import NEEDS_DATA, button, note, preformatted, row
from workbench.panel.fields import Lines, Location, Number, Pager, Slider, Toggles, Typed, as_choices
from workbench.panel.session import Moment
from workbench.panel.state import State
from workbench.panel.views import compare
from workbench.panel.views.encodings import chunk_html, dropout_html, pipeline_html, side_by_side_html
from workbench.plots.tokens import key_to_pictures, links_html, token_html
from workbench.support.arrays import Array
from workbench.support.chips import chips_html
from workbench.text.bpe.tokenizer import BPETokenizer

TEXT = Lines("Your text", "Tokenizers meet every script: naïve café, привет, مرحبا بالعالم, 你好世界, नमस्ते 👋🏽")
MODE = Toggles("Mode", choices=as_choices("Pipeline", "Side by side"))
ANOTHER = Location(compare.ANOTHER.label, hint=compare.ANOTHER.label)
DROPOUT = Number("Dropout", "0", width=80, most=1, step=0.05)
SEED = Number("Seed", "0", width=80, most=2**31 - 1)

_EPISODE = "Episode"
_STEP = "Step"
_REPLAY = "Replay"
_ARRIVED = "Tokens arrived"
_EXAMPLE = "Example"  # an id and a place, as JSON; that token is marked while that place is shown
_MAX_CHARS = 20_000
_PAGE_TOKENS = 30
_N_STEPS = 100
_N_STEPS_BEFORE = 10
_REPLAY_HINT = "drag from the atoms to the tokens"


class _Place(NamedTuple):
    """A step of an episode."""

    data: Data
    number: int
    step: int

    @property
    def episode(self) -> Array:
        return self.data.whole[self.number]


def show_example(state: State, id: int, text: str, episode: int, step: int) -> None:
    place = {TEXT.key: text, MODE.key: "Pipeline"} if text else {_EPISODE: str(episode), _STEP: str(step)}
    state.fields |= place | {_EXAMPLE: json.dumps([id, text, episode, step])}
    state.lead_to("Try")


def _marked(state: State, *place: object) -> int | None:
    id, *own_place = json.loads(state.fields.get(_EXAMPLE, "[null]"))
    return id if own_place == list(place) else None


def cards(state: State, moment: Moment) -> Iterator[Card | str]:
    replaying = {_REPLAY: state.fields.get(_REPLAY, "")}
    if not moment.is_actions:
        yield from _text_cards(state, moment, replaying)
    elif moment.data:
        yield from _episode_cards(state, moment.tokenizer, moment.data, replaying)
    else:
        yield NEEDS_DATA


# Text


def _text_cards(state: State, moment: Moment, replaying: Typed) -> Iterator[Card]:
    tokenizer = moment.tokenizer
    sample = state[TEXT][:_MAX_CHARS]
    if state[MODE] == "Pipeline":
        choosing = row(MODE)
        encoding = quick(_pipeline, tokenizer, sample, _marked(state, sample, 0, 0))
    else:
        choosing = row(MODE, ANOTHER.control(), button("Add", compare.add), middle=True)
        before = {"before the edits": moment.session.original} if moment.session.original else {}
        kept = {name: each for name, each in state.kept_tokenizers.items() if is_text(each)}
        encoding = quick(_side_by_side, {"this step": tokenizer} | before, kept, sample)
    cut = note(f"Only the first {_MAX_CHARS:,} characters are encoded.") if sample != state[TEXT] else ""
    key = note(key_to_pictures(tokenizer))
    yield Card("Encode", "at the timeline's step", row(TEXT), choosing, encoding, cut, key, style=WIDE)
    yield Card(
        "Merge by merge", _REPLAY_HINT, quick(_text_frame, tokenizer, sample, replaying, state.remember), style=WIDE
    )
    if isinstance(tokenizer, BPETokenizer):
        hint = "the chance that a merge is skipped, so that a model in training sees a word in several ways"
        drawn = quick(dropout_html, tokenizer, sample, state[DROPOUT], int(state[SEED]))
        yield Card("With dropout", hint, row(DROPOUT, SEED), drawn, style=WIDE)


def _pipeline(tokenizer: Any, sample: str, marked: int | None) -> str:
    tokens = sample_tokens(tokenizer, sample)
    n_bytes = tokens.byte_offsets[-1][1] if tokens else 0
    figures = {"n_tokens": len(tokens), "n_characters": len(sample), "bytes_per_token": n_bytes / max(len(tokens), 1)}
    return figures_html(figures) + pipeline_html(tokenizer, sample, tokens, marked) + preformatted(tokens.ids)


def _side_by_side(own: Mapping[str, Tokenizer], kept: Mapping[str, Tokenizer], sample: str) -> str:
    buttons = {name: button("Remove", compare.drop, name, style="wb-small") for name in kept}
    return side_by_side_html({**own, **kept}, sample, buttons)


def _text_frame(tokenizer: Tokenizer, sample: str, replaying: Typed, remember: Callable[..., pd.DataFrame]) -> str:
    slider, n_merges, id = _frame(remember(analysis.replay, tokenizer, sample).drop_duplicates("n_merges"), replaying)
    tokens = tokens_after(tokenizer, sample, n_merges)
    caption = f"<div>{_event(tokenizer, n_merges, id)}: {len(tokens):,} tokens</div>"
    return row(slider) + caption + chips_html(tokens, tokens.ids, marked=[id])


def _frame(merges: pd.DataFrame, replaying: Typed) -> tuple[Slider, int, int | None]:
    """Return the replay's slider, the number of merges at which it stands, and the token that has just formed."""
    slider = Slider(_REPLAY, "0", most=len(merges))
    n_applied = int(slider.read(replaying))
    if n_applied == 0:
        return slider, 0, None
    n_merges, id = merges[["n_merges", "id"]].iloc[n_applied - 1].tolist()
    return slider, n_merges, id


def _event(tokenizer: Tokenizer, n_merges: int, id: int | None) -> str:
    if id is None:
        return "The atoms"
    if not tokenizer.vocabulary.parts(id):
        return f"{token_html(tokenizer, id)} is read whole"
    return f"Merge {n_merges:,} makes {token_html(tokenizer, id)}"


# Actions


def _episode_cards(state: State, tokenizer: Any, data: Data, replaying: Typed) -> Iterator[Card]:
    first = data.whole.index(data.measured[0])  # On an episode that it was trained on, a tokenizer looks too good.
    episode = Number(_EPISODE, str(first), width=90, most=len(data.whole) - 1)
    number = int(state[episode])
    step = Number(_STEP, "0", width=90, most=len(data.whole[number]) - 1)
    place = _Place(data, number, int(state[step]))
    marked = _marked(state, "", place.number, place.step)
    choosing = row(episode, step, note(_part_of(place)))
    tiling = quick(_chunk_tiling, tokenizer, place, marked)
    tokens = quick(_chunk_tokens, tokenizer, place, marked, state.pager("chunk"))
    yield Card("Encode", f"a chunk of {data.whole_name}, at the timeline's step", choosing, tiling, tokens, style=WIDE)
    arrived = {_ARRIVED: state.fields.get(_ARRIVED, "")}
    streaming = quick(_streaming_caption, tokenizer, place, arrived), quick(_streaming, tokenizer, place, arrived)
    yield Card("Token by token", "drag to see how soon the robot can move", *streaming, style=WIDE)
    frame = quick(_chunk_caption, tokenizer, place, replaying), quick(_chunk_frame, tokenizer, place, replaying)
    yield Card("Merge by merge", _REPLAY_HINT, *frame, style=WIDE)


def _part_of(place: _Place) -> str:
    """Say whether an episode is held out."""
    held_out = place.data.held_out
    if held_out is None or place.data.other is not None:
        return ""
    return "held out" if any(np.array_equal(each, place.episode) for each in held_out) else "not held out"


def _steps_drawn(tokenizer: Any, place: _Place) -> range:
    """Return the steps of the chunk that holds a step, or of a long one those around it."""
    steps = chunk_at(tokenizer, place.episode, place.step).steps
    n_skipped = max(place.step - steps.start - _N_STEPS_BEFORE, 0) if len(steps) > _N_STEPS else 0
    return steps[n_skipped:][:_N_STEPS]


def _chunk_tiling(tokenizer: Any, place: _Place, marked: int | None) -> Figure:
    return plots.tiling(tokenizer, place.episode, marked=marked, steps=_steps_drawn(tokenizer, place))


def _chunk_tokens(tokenizer: Any, place: _Place, marked: int | None, pager: Pager) -> str:
    """List the chunk's tokens, opened at the marked one, or else at the first that covers the chosen step."""
    chunk = chunk_at(tokenizer, place.episode, place.step)
    cells = analysis.tiling(tokenizer, place.episode, steps=range(place.step, place.step + 1))
    positions = cells["position"][cells["id"] == marked].tolist()
    if not positions and marked in chunk.ids:  # A FAST token belongs to no one step.
        positions = [chunk.ids.index(marked)]
    first = int(min(positions or cells["position"][cells["position"] >= 0], default=0))
    links = partial(links_html, tokenizer, marked=marked)
    n_tokens, n_steps = len(chunk.ids), len(chunk.steps)
    blocks = [
        figures_html({"n_tokens": n_tokens, "n_steps": n_steps, "tokens_per_step": n_tokens / n_steps}),
        pager.page(chunk.ids, _PAGE_TOKENS, links, subject=(tokenizer, place, marked), at=first),
        note(f"{key_to_pictures(tokenizer)} Click one for its tree."),
        chunk_html(tokenizer, place.episode, chunk),
        preformatted(chunk.ids),
    ]
    return "".join(blocks)


def _arrived(chunk: EncodedChunk) -> Slider:
    return Slider(_ARRIVED, str((len(chunk.ids) + 1) // 2), most=len(chunk.ids))


def _streaming_caption(tokenizer: Any, place: _Place, arrived: Typed) -> str:
    chunk = chunk_at(tokenizer, place.episode, place.step)
    slider = _arrived(chunk)
    ids = chunk.ids[: int(slider.read(arrived))]
    n_known = min(len(tokenizer.decode_prefix(ids, chunk.start)), len(chunk.steps))
    caption = f"Tokens arrived: {len(ids):,} of {len(chunk.ids):,}. Steps known: {n_known:,} of {len(chunk.steps):,}."
    return row(slider) + f"<div>{caption}</div>"


def _streaming(tokenizer: Any, place: _Place, arrived: Typed) -> Figure:
    n_tokens = int(_arrived(chunk_at(tokenizer, place.episode, place.step)).read(arrived))
    return plots.streaming(tokenizer, place.episode, step=place.step, n_tokens=n_tokens)


def _chunk_merges(tokenizer: Any, place: _Place) -> pd.DataFrame:
    return pd.DataFrame(
        merges_applied(tokenizer, chunk_at(tokenizer, place.episode, place.step).ids), columns=REPLAY_COLUMNS
    )


def _chunk_caption(tokenizer: Any, place: _Place, replaying: Typed) -> str:
    slider, n_merges, id = _frame(_chunk_merges(tokenizer, place), replaying)
    n_tokens = len(chunk_at(tokenizer.truncate(n_merges), place.episode, place.step).ids)
    caption = f"<div>{_event(tokenizer, n_merges, id)}: {n_tokens:,} tokens</div>"
    if n_merges and not tokenizer.encoder.has_fixed_cells:
        caption += note("This scheme searches afresh at each size, so it may not use that token yet.")
    return row(slider) + caption


def _chunk_frame(tokenizer: Any, place: _Place, replaying: Typed) -> Figure:
    _, n_merges, id = _frame(_chunk_merges(tokenizer, place), replaying)
    return plots.tiling(tokenizer.truncate(n_merges), place.episode, marked=id, steps=_steps_drawn(tokenizer, place))
