"""Set up: the three questions, the sentence that says what the button will do, and what is loaded now."""

from collections.abc import Iterator
from dataclasses import replace

from workbench.analysis.display import figures_html
from workbench.analysis.inputs import has_documents
from workbench.files.hub import is_hub_name
from workbench.panel.data import Corpus, has_samples
from workbench.panel.drawing import WIDE, Card, slow
from workbench.panel.elements import action, button, note, preformatted, row, tag, text, trouble, warning
from workbench.panel.fields import Field, Text
from workbench.panel.session import Moment
from workbench.panel.setup import answers, commands, recording
from workbench.panel.setup.answers import MODEL, SAVED_RUN, SetUp
from workbench.panel.setup.source import CELL, LOCATIONS, NOTHING
from workbench.panel.state import State
from workbench.panel.wording import in_labels

_PREVIEW_CHARS = 600
_ABOUT_STARTS = {
    NOTHING: "A new tokenizer, built up from single bytes or single values.",
    SAVED_RUN: "Go on where a run of ours stopped, with its settings and bans. The data must be the run's own.",
    MODEL: "Extend any BPE tokenizer of text: every id stays, and new tokens are learned from the data.",
}
_ABOUT_PURPOSES = {
    "": "This decides how it is trained, and which formats it can be saved in.",
    "policy": "Each chunk stands alone, as AutoProcessor needs. That costs a few tokens for each chunk.",
    "own": "Tokens count from the action before the chunk, so they are fewer. Decoding needs that action.",
    "actioncodec2": "It can be saved as that library's folder, which takes Set-BPE or flat BPE without kinds.",
}
_ABOUT_LOADERS = (
    "openpi and LeRobot normalise actions before they tokenize them, and a tokenizer works only in its own units. "
    "Save the loader's chunks with np.save, as [chunks, steps, dimensions], and choose that file as the data."
)
_EXAMPLES = {"text": "lines=True, normalizer='nfkc'", "actions": "resample=15, cut_at='breaks'"}


def cards(state: State, moment: Moment | None) -> Iterator[Card | str]:
    typed = dict(state.fields)
    try:
        yield from list(_questions(state, SetUp(state, typed)))
    except (TypeError, AttributeError) as error:  # The field must stay in view, so that it can be mended.
        yield trouble(f"A value in “{answers.KEYWORDS.label}” is not of the type that its keyword takes: {error}")
        yield from _questions(state, SetUp(state, typed | {answers.KEYWORDS.key: ""}))
    if moment:
        notes = "".join(map(warning, moment.session.warnings))
        data = moment.data
        loaded = [slow(_summary, data.corpus, state.files_version)] if data else []
        robot = f", for the robot {moment.robot}" if moment.robot else ""
        yield Card(
            "Loaded",
            f"for what the header shows: {data.name if data else 'no data'}{robot}",
            notes,
            *loaded,
            style=WIDE,
        )


def _questions(state: State, setup: SetUp) -> Iterator[Card | str]:
    hint = "what to measure it on" if setup.only_measures else "what to train on, and what to measure on"
    yield Card("1. Data", hint, *_data(state, setup), style=WIDE)
    yield Card("2. Start from", "", *_start(setup), style=WIDE)
    yield Card("3. Settings", "", *_settings(setup), style=WIDE)
    yield tag("div", button("Start", commands.start, style="wb-primary") + _intent(state, setup), class_="wb-start")


def _data(state: State, setup: SetUp) -> Iterator[object]:
    source, found = setup.source, setup.source.found
    yield row(source.toggles, state.upload if source.kind == "Upload" else LOCATIONS.get(source.kind, ""))
    may_be_dataset = source.has_files and not found.domains and is_hub_name(source.location)
    yield note(found.description + (" For a LeRobot dataset on the hub, read it as actions." if may_be_dataset else ""))
    is_unclear = len(found.domains) > 1 or may_be_dataset
    if is_unclear or source.fields:
        yield row(source.domain_menu if is_unclear else "", *source.fields.values())
    if source.domain == "actions" and (found.domains or may_be_dataset or not source.has_files):
        yield from recording.contents(state, setup)
    if not setup.only_measures:
        yield row(setup.share_field, answers.OTHER)


def _start(setup: SetUp) -> Iterator[object]:
    yield row(setup.toggles, answers.OPENED if setup.has_path else "")
    about = _ABOUT_STARTS[SAVED_RUN if setup.resumes else NOTHING if setup.scheme else MODEL]
    yield note("Nothing is learned, and nothing changes." if setup.only_measures else about)
    yield "" if setup.start == NOTHING else answers.ONLY_MEASURE


def _settings(setup: SetUp) -> Iterator[object]:
    fields: list[tuple[Field[str], str]] = []
    moving = action(commands.move_to_table)
    if setup.asks_purpose:
        fields.append((answers.PURPOSE, _ABOUT_PURPOSES[setup.purpose]))
    if setup.scheme:
        fields.append((answers.scheme_menu(setup.scheme.domain), setup.scheme.advice))
    elif setup.only_measures:
        yield note("Nothing is trained, so no setting applies.")
    elif setup.resumes:
        yield note("A run keeps its settings. One that was balanced on a parallel corpus needs that again.")
    else:
        yield note("A model keeps its scheme, split and special tokens. Add special tokens under Edit.")
    for option, field in setup.fields.items():
        fields.append((replace(field, on_leaving=moving) if isinstance(field, Text) else field, option.help))
    example = "revision='main'" if setup.has_path else _EXAMPLES[setup.source.domain] if setup.scheme else ""
    keywords = replace(answers.KEYWORDS, hint=example, on_leaving=moving)
    fields.append((keywords, "Any other keyword for reading, opening or training. Paste an error's advice here."))
    yield tag("div", "".join(f"{field}{note(about)}" for field, about in fields), class_="wb-explained")
    if setup.purpose == "policy":
        yield f"{answers.AS_LOADED}{note(_ABOUT_LOADERS)}"


def _intent(state: State, setup: SetUp) -> str:
    """Say what Start will do, or what it still lacks."""
    try:
        setup.check()
    except ValueError as error:
        return note(in_labels(error, **setup.labels))
    name, opened = setup.source.name, setup.opened_name
    if commands.keeps_run(state, setup):
        return text(f"Keep the run, and measure it on {_measured(setup)}.")
    if setup.lacks_purpose:
        return note(commands.ASKING_PURPOSE)
    if setup.only_measures:
        return text(f"Open {opened}, and measure it on {name or 'nothing'}.")
    verb = "Resume" if setup.resumes else "Extend"
    doing = f"Train {setup.scheme.title}" if setup.scheme else f"{verb} {opened}"
    return text(f"{doing} on {name}, and measure it on {_measured(setup)}.")


def _measured(setup: SetUp) -> str:
    if setup.other or (setup.source.kind == CELL and setup.cell.measured is not None):
        return setup.other or "the cell's other corpus"
    share = setup.share()
    if share is None:
        return "what the run held out"
    return f"{answers.as_percent(share)}% that is held out" if share else "the same data"


def _summary(corpus: Corpus, files_version: int) -> str:
    """Count what the corpus holds. Its files may have gone since any job."""
    if not has_samples(corpus):
        return note(repr(corpus)[1:-1])
    figures = figures_html({name: value for name, value in corpus.summary().items() if value})
    return figures + (preformatted(corpus.preview(_PREVIEW_CHARS)) if has_documents(corpus) else "")
