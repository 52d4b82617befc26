"""Compare: tokenizers side by side on the same data."""

from collections.abc import Iterator, Mapping
from functools import partial

from plotly.graph_objects import Figure

from workbench import analysis, plots
from workbench.analysis.actions import fit_settings
from workbench.analysis.bigrams import BITS_SCREEN
from workbench.analysis.coverage import too_short
from workbench.analysis.display import table_html
from workbench.analysis.findings import TOKENS_DO_NOT_DECIDE, verdict
from workbench.analysis.inputs import has_documents, is_actions, is_fast_plus
from workbench.analysis.rate_distortion import describe_baseline
from workbench.analysis.suitability import why_incomparable
from workbench.analysis.trees import sample_tokens
from workbench.core.tokenizer import Tokenizer
from workbench.panel.data import Data
from workbench.panel.drawing import WIDE, Card, idle, quick, slow
from workbench.panel.elements import NEEDS_DATA, button, note, row, tag, text, warning
from workbench.panel.fields import Location, Text, Typed
from workbench.panel.session import Moment
from workbench.panel.setup.commands import asks_if_set_up_changed, return_to
from workbench.panel.setup.starting import session_beside
from workbench.panel.state import SIZE, State, job
from workbench.plots.tokens import key_to_pictures, sequence_html

ANOTHER = Location("Another tokenizer's folder, file or hub name")
SENTENCE = Text("Sentence to compare on", hint="Type a sentence of your own")

_LEFT_OUT = ["renyi_efficiency_vocab", "n_unreachable", "n_tokens", "incomparable"]
_OF_GROUPS = ["worst_served", "dearest_over_cheapest", "gini"]
_SAMPLE_STEPS = 16

Tokenizers = Mapping[str, Tokenizer]


def cards(state: State, moment: Moment) -> Iterator[Card | str]:
    keeping = button("Keep this step", keep, title="Keep the tokenizer at the timeline's step")
    adding = row(keeping, ANOTHER, button("Add", add))
    data = moment.data
    if data is None:
        yield Card("Tokenizers", "", adding, _kept(state), NEEDS_DATA, style=WIDE)
        return
    original = moment.session.original
    before = {"what it began from": original} if original else {}
    tokenizers = {"this step": moment.tokenizer} | before | state.kept_as_seen(moment)
    on = f"on {data.measured_name}"
    yield Card(
        "Tokenizers", on, adding, _kept(state), slow(_metrics, tokenizers, data, _flattered(state, data)), style=WIDE
    )
    if moment.is_actions:
        hint = "each scheme at the toolbar's size, on the same chunks and starting states; lower left is cheaper"
        measuring = row(button("Measure", measure_rates, style="wb-primary"))
        rates = state.results.get(f"rates of {moment.robot}", ())
        yield Card("Rate against distortion", hint, measuring, *rates, style=WIDE)
    is_apart = data.measured is not data.training and not data.other_overlaps
    if is_apart and has_documents(data.training) and has_documents(data.measured):
        fitted = f"fitted to {data.training_name}, and measured {on}"
        yield Card("Bits per byte", fitted, idle(_bits, tokenizers, data), style=WIDE)
    yield Card("Compression", on, slow(_curves, tokenizers, data))
    yield Card("Vocabulary overlap", "", slow(_overlap, tokenizers, data))
    sentence = "" if moment.is_actions else state[SENTENCE]
    typing = "" if moment.is_actions else row(SENTENCE.control())
    yield Card("The same sample", "", quick(_samples, tokenizers, data, sentence), typing, style=WIDE)


@job
def keep(state: State, typed: Typed) -> None:
    state.keep(state.now())


@job
def add(state: State, typed: Typed) -> None:
    path = ANOTHER.read(typed)
    if not path:
        raise ValueError("Give the tokenizer's folder, file or hub name first.")
    state.keep_as(path, session_beside(state.now().session, path))
    state.fields[ANOTHER.key] = ""


@job
def drop(state: State, typed: Typed, name: str) -> None:
    def remove() -> None:
        state.kept = {other: kept for other, kept in state.kept.items() if other != name}

    kept = state.kept[name]
    if kept.prepared is None and kept.before is None:
        remove()
    else:
        state.ask(f"“{name}” was made here, and may be saved nowhere.", {"Remove it": remove})


@job
def open_kept(state: State, typed: Typed, name: str) -> None:
    state.unless_lost("Opening it", partial(return_to, state, state.reopened(name)))


@asks_if_set_up_changed
@job
def measure_rates(state: State, typed: Typed) -> None:
    moment = state.now()
    data = moment.data
    assert data
    measured = None if data.measured is data.training else data.measured
    baseline = next(filter(is_fast_plus, [moment.tokenizer, *state.kept_as_seen(moment).values()]), None)
    settings = fit_settings(moment.full.quantizer)
    table = analysis.rate_distortion(
        data.training, measured, vocab_size=SIZE.read(typed), baseline=baseline, **settings
    )
    loss = warning(table.attrs["clamping"]) if table.attrs.get("clamping") else ""
    listed = loss + note(table.attrs["caption"]) + note(TOKENS_DO_NOT_DECIDE) + table_html(table)
    state.results = {**state.results, f"rates of {moment.robot}": (plots.rate_distortion(table), listed)}


def _kept(state: State) -> str:
    lines = []
    for name, kept in state.kept.items():
        data = kept.data
        origin = (
            tag("span", text(f" trained on {data.training_name}"), class_="wb-note")
            if data and data.is_trained_on
            else ""
        )
        buttons = button("Open", open_kept, name, style="wb-small") + button("Remove", drop, name, style="wb-small")
        lines.append(tag("div", text(name) + origin + buttons, class_="wb-kept"))
    return "".join(lines) or note(
        "Keep a step or add a tokenizer, then train or start something else to compare with it."
    )


def _comparable(tokenizers: Tokenizers, data: Data) -> dict[str, Tokenizer]:
    return {name: each for name, each in tokenizers.items() if not why_incomparable(each, data.measured)}


def _flattered(state: State, data: Data) -> list[str]:
    """Name the tokenizers that are known to have trained on some of what is measured on."""
    kept = [name for name, each in state.kept.items() if each.data and each.data.has_trained_on(data)]
    return kept if data.is_unseen else ["this step", *kept]


def _metrics(tokenizers: Tokenizers, data: Data, flattered: list[str]) -> str:
    """Draw the table, and say what it comes to. Groups are not ranked on text that was trained on."""
    table = analysis.compare(tokenizers, data.measured).drop(columns=_OF_GROUPS if flattered else [], errors="ignore")
    cautions = [f"“{name}” was trained on that data, which flatters it." for name in flattered]
    terms = dict.fromkeys(map(describe_baseline, filter(is_fast_plus, _comparable(tokenizers, data).values())))
    sentences = tag("p", text(" ".join([*verdict(table), *cautions, *terms])), class_="wb-verdict")
    if "n_tokens" not in table:
        return sentences
    ranked = table.dropna(subset="n_tokens")
    ranked = ranked.astype({name: "Int64" for name in ranked if name == "vocab_size" or name.startswith("n_")})
    is_short = any(map(too_short, ranked["n_tokens"], ranked["vocab_size"]))
    remark = "The data is too short to use a whole vocabulary, so many tokens are unused by chance." if is_short else ""
    return table_html(ranked.drop(columns=_LEFT_OUT, errors="ignore")) + note(remark) + sentences


def _bits(tokenizers: Tokenizers, data: Data) -> str:
    table = analysis.compare(_comparable(tokenizers, data), data.measured, training=data.training)
    return table_html(table[["name", "vocab_size", "bytes_per_token", "bits_per_byte"]]) + note(BITS_SCREEN)


def _curves(tokenizers: Tokenizers, data: Data) -> Figure | str:
    comparable = _comparable(tokenizers, data)
    return plots.compression(comparable, data.measured) if comparable else ""


def _overlap(tokenizers: Tokenizers, data: Data) -> Figure | str:
    comparable = _comparable(tokenizers, data)
    return plots.overlap(comparable) if comparable else ""


def _samples(tokenizers: Tokenizers, data: Data, sentence: str) -> str:
    comparable = _comparable(tokenizers, data)
    are_actions = any(map(is_actions, comparable.values()))
    sample = data.sample[:_SAMPLE_STEPS] if are_actions else sentence or data.sample
    blocks = []
    for name, tokenizer in comparable.items():
        tokens = sample_tokens(tokenizer, sample)
        blocks += [note(f"{name}: {len(tokens):,} tokens"), sequence_html(tokenizer, tokens.ids)]
    if are_actions:
        keys = " ".join(dict.fromkeys(map(key_to_pictures, comparable.values())))
        blocks.append(note(f"The first {len(sample)} steps of {data.measured_name}. {keys}"))
    return "".join(blocks)
