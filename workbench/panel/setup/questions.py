"""Set up: the three questions, the sentence that says what the button will do, and what is loaded now."""

from collections.abc import Iterator
from dataclasses import replace

from workbench.analysis.display import figures_html
from workbench.analysis.inputs import has_documents
from workbench.files.hub import is_hub_name
from workbench.panel.data import Corpus, has_samples
from workbench.panel.drawing import WIDE, Card, slow
from workbench.panel.elements import action, button, note, preformatted, row, tag, text, warning
from workbench.panel.fields import Field
from workbench.panel.session import Moment
from workbench.panel.setup import answers, commands, recording
from workbench.panel.setup.answers import CELL, MODEL, NOTHING, SAVED_RUN, Plan, SetUp
from workbench.panel.setup.starting import name_of
from workbench.panel.state import State
from workbench.panel.wording import in_labels
from workbench.schemes import SCHEMES

_PREVIEW_CHARS = 600
_ABOUT_STARTS = {
    NOTHING: "A new tokenizer, built up from single bytes or single values.",
    SAVED_RUN: "Go on where a run of ours stopped, with its settings and bans. The data must be the run's own.",
    MODEL: "Extend any BPE tokenizer of text: every id stays, and new tokens are learned from the data.",
    CELL: "Extend the tokenizer that the cell gave: every id stays, and new tokens are learned from the data.",
}
_ABOUT_PURPOSES = {
    "": "This decides how it is trained, and which formats it can be saved in.",
    "policy": "Each chunk stands alone, as AutoProcessor needs. That costs a few tokens for each chunk.",
    "own": "Tokens count from the action before the chunk, so they are fewer. Decoding needs that action.",
    "actioncodec2": "It can be saved as that library's folder, which takes Set-BPE or flat BPE without kinds.",
}
_EXAMPLES = {"text": "lines=True, normalizer='nfkc'", "actions": "resample=15, cut_at='breaks'"}


def cards(state: State, moment: Moment | None) -> Iterator[Card | str]:
    setup = SetUp(state)
    hint = "what to measure it on" if setup.only_measures else "what to train on, and what to measure on"
    yield Card("1. Data", hint, *_data(state, setup), style=WIDE)
    yield Card("2. Start from", "", *_start(setup), style=WIDE)
    yield Card("3. Settings", "", *_settings(setup), style=WIDE)
    yield tag("div", button("Start", commands.start, style="wb-primary") + _intent(state, setup), class_="wb-start")
    if moment:
        notes = "".join(map(warning, moment.session.warnings))
        data = moment.data
        loaded = [slow(_summary, data.corpus, state.n_jobs)] if data else []
        robot = f", for the robot {moment.robot}" if moment.robot else ""
        yield Card("Loaded", f"{data.name if data else 'no data'}{robot}", notes, *loaded, style=WIDE)


def _data(state: State, setup: SetUp) -> Iterator[object]:
    sources = {"Sample": answers.SAMPLE, "Path": answers.PATH, "Paste": answers.PASTED, "Upload": state.upload}
    yield row(setup.source_field, sources.get(setup.source, ""))
    found = setup.found
    may_be_dataset = setup.has_files and not found.domains and is_hub_name(setup.location)
    advice = " For a LeRobot dataset on the hub, read it as actions." if may_be_dataset else ""
    yield note(found.description + advice)
    is_unclear = len(found.domains) > 1 or may_be_dataset
    reading = [*([setup.domain_field] if is_unclear else []), *setup.reading_fields.values()]
    yield row(*reading) if reading else ""
    if setup.domain == "actions" and (found.domains or may_be_dataset or not setup.has_files):
        yield from recording.contents(state, setup)
    if not setup.only_measures:
        is_given = setup.source == CELL and state.cell.measured is not None
        other = replace(answers.OTHER, hint="the cell's second corpus") if is_given else answers.OTHER
        yield row(setup.share_field, other)


def _start(setup: SetUp) -> Iterator[object]:
    opened = {SAVED_RUN: replace(answers.OPENED, hint="tokenizer"), MODEL: answers.OPENED}
    yield row(setup.start_field, opened.get(setup.start, ""))
    yield note("Nothing is learned, and nothing changes." if setup.only_measures else _ABOUT_STARTS[setup.start])
    if setup.start != NOTHING:
        yield answers.ONLY_MEASURE


def _settings(setup: SetUp) -> Iterator[object]:
    fields: list[tuple[Field[str], str]] = []
    if setup.asks_purpose:
        fields.append((answers.PURPOSE, _ABOUT_PURPOSES[setup[answers.PURPOSE]]))
    if setup.scheme:
        fields.append((setup.scheme_field, setup.scheme.advice))
    elif setup.only_measures:
        yield note("Nothing is trained, so no setting applies.")
    elif setup.start == SAVED_RUN:
        yield note("A saved run keeps its settings. One that was balanced on a parallel corpus needs that again.")
    else:
        yield note("A model keeps its scheme, split and special tokens. Add special tokens under Edit.")
    fields += [(field, option.help) for option, field in setup.setting_fields.items()]
    example = _EXAMPLES[setup.domain] if setup.scheme else "revision='main'" if setup.start != CELL else ""
    keywords = replace(answers.KEYWORDS, hint=example, on_leaving=action(commands.move_to_table))
    fields.append((keywords, "Any other keyword for reading, opening or training. Paste an error's advice here."))
    yield tag("div", "".join(f"{field}{note(about)}" for field, about in fields), class_="wb-explained")


def _intent(state: State, setup: SetUp) -> str:
    """Say what Start will do, or what it still lacks."""
    try:
        plan = setup.plan()
    except ValueError as error:
        return note(in_labels(error))
    if commands.lacks_purpose(setup, plan):
        return note(commands.ASKING_PURPOSE)
    measured = _measured(state, plan)
    if commands.keeps_run(state, plan):
        return text(f"Keep the run, and measure it on {measured}.")
    name, opened = name_of(plan, state.cell), plan.opened or "the cell's tokenizer"
    if plan.only_measures:
        return text(f"Open {opened}" + ("." if plan.source == NOTHING else f", and measure it on {name}."))
    doing = f"Train {SCHEMES[plan.scheme].title}" if plan.scheme else f"Extend {opened}"
    return text(f"{f'Resume {opened}' if plan.start == SAVED_RUN else doing} on {name}, and measure it on {measured}.")


def _measured(state: State, plan: Plan) -> str:
    if plan.other:
        return plan.other
    if plan.source == CELL and state.cell.measured is not None:
        return "the cell's second corpus"
    if plan.share is None:
        return "what the run held out"
    return f"{answers.as_percent(plan.share)}% that is held out" if plan.share else "the same data"


def _summary(corpus: Corpus, n_jobs: int) -> str:
    """Count what the corpus holds. Its files may have gone since any job."""
    if not has_samples(corpus):
        return note(repr(corpus)[1:-1])
    figures = figures_html({name: value for name, value in corpus.summary().items() if value})
    return figures + (preformatted(corpus.preview(_PREVIEW_CHARS)) if has_documents(corpus) else "")
