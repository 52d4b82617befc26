"""What the set-up's one button does, how a cell starts a panel, and the guard on everything else that learns."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial, wraps
from typing import Concatenate, ParamSpec

from workbench import options
from workbench.analysis.inputs import has_episodes, is_text
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.panel.script import Script
from workbench.panel.session import Session
from workbench.panel.setup import answers, starting
from workbench.panel.setup.answers import CELL, KEYWORDS, NOTHING, PURPOSE, PURPOSES, SAVED_RUN, Plan, SetUp
from workbench.panel.setup.dimensions import positional
from workbench.panel.setup.keywords import read_keywords, without_keywords
from workbench.panel.state import SET_UP, State, job
from workbench.panel.wording import in_labels
from workbench.schemes import scheme_named
from workbench.support.messages import collecting_warnings

Arguments = ParamSpec("Arguments")
Command = Callable[Concatenate[State, Arguments], None]

ASKING_PURPOSE = "Under Settings, say what the tokenizer is for. That decides how it is trained."


@job
def start(state: State) -> None:
    """Do what the set-up says. All that can fail is done before any question, so that nobody is asked in vain."""
    _move_to_table(state, SetUp(state))
    setup = SetUp(state)
    plan = setup.plan()
    if lacks_purpose(setup, plan):
        raise ValueError(ASKING_PURPOSE)
    if state.session and keeps_run(state, plan):
        kept = replace(state.session, answers=setup.answers)
        _show(state, _attempt(setup, lambda: starting.measured_as_planned(kept, plan, state.cell)), "The run stays.")
        return
    session = _attempt(setup, lambda: starting.new_session(plan, state.cell, setup.answers))
    state.unless_lost("Starting again", partial(_show, state, session, _greeting(plan)))


def start_from_cell(state: State, trainer: Trainer[Tokenizer] | None, share: float) -> None:
    """Fill in the set-up with what the cell gave, and start as the button would."""
    cell = state.cell
    filled = {answers.SHARE.key: answers.as_percent(share if trainer is None and cell.measured is None else 0)}
    if cell.corpus is not None:
        filled[answers.SOURCE_KEY] = CELL
    elif cell.tokenizer and not is_text(cell.tokenizer):
        filled[answers.SOURCE_KEY] = NOTHING
    if cell.tokenizer:
        filled |= {answers.START_KEY: CELL, answers.ONLY_MEASURE.key: "yes"}
    if trainer:
        scheme = scheme_named(trainer.tokenizer(0).scheme)
        filled[f"{SET_UP}scheme for {scheme.domain}"] = scheme.name
    state.fields.update(filled)
    setup = SetUp(state, filled)
    plan = setup.plan()
    begin = partial(starting.given_session, trainer) if trainer else starting.new_session
    session = _attempt(setup, lambda: begin(plan, cell, filled))
    state.show(session)
    if trainer is None and lacks_purpose(setup, plan):
        choices = {label: partial(_start_for, state, purpose) for purpose, label in PURPOSES.items()}
        state.ask("What is this tokenizer for? That decides how it is trained.", choices, "Only to look at")
    for line in session.warnings:
        state.add(line, "warning")


def _start_for(state: State, purpose: str) -> None:
    state.fields[PURPOSE.key] = purpose
    start(state)


def lacks_purpose(setup: SetUp, plan: Plan) -> bool:
    """Tell whether a robot's tokenizer is to be trained, and nothing says whether it may count from a start."""
    if not setup.asks_purpose or plan.purpose:
        return False
    assert setup.scheme
    deciding = options.NEEDS_START if options.NEEDS_START in setup.scheme.options else options.ORDER
    return deciding.name not in plan.settings


def keeps_run(state: State, plan: Plan) -> bool:
    """Tell whether the plan differs from the session's in what is measured on, and in nothing else."""
    started = _started_plan(state)
    return started is not None and plan.other != started.other and plan._replace(other=started.other) == started


def _started_plan(state: State) -> Plan | None:
    with suppress(ValueError):  # Its files may have changed since.
        return SetUp(state, state.session.answers).plan() if state.session else None
    return None


def _attempt(setup: SetUp, make: Callable[[], Session]) -> Session:
    """Make a session. Its errors and warnings speak of the fields that are on show, and the warnings stay with it."""
    try:
        with collecting_warnings() as notices:
            session = make()
    except ValueError as error:
        raise ValueError(in_labels(error, **setup.hidden_labels)) from None
    return replace(session, warnings=tuple(dict.fromkeys(in_labels(each, **setup.hidden_labels) for each in notices)))


def _greeting(plan: Plan) -> str:
    if plan.only_measures:
        return "Opened. See it work under Try, and how it serves the data under Coverage."
    if plan.start == NOTHING:
        return "Started. Press Step for the first merge, or Run."
    begun = "Resumed where it stopped." if plan.start == SAVED_RUN else "Extending: every id stays."
    return f"{begun} Press Step for the next merge, or Run."


def _show(state: State, session: Session, message: str) -> None:
    is_new = state.session is None or state.session.source is not session.source
    state.show(session)
    state.say(message)
    for line in session.warnings:
        state.add(line, "warning")
    if is_new:
        state.lead_to("Train" if session.trainer else "Try", if_offered=True)


def move_to_table(state: State) -> None:
    """Once the user leaves the keywords, let the table take those about single dimensions, and hold them by name."""
    setup = SetUp(state)
    with suppress(ValueError):  # The line beside Start says what is wrong with them.
        if positional(read_keywords(setup[KEYWORDS])):
            state.worker.submit(partial(_move_to_table, state, setup))


def _move_to_table(state: State, setup: SetUp) -> None:
    keywords = positional(read_keywords(setup[KEYWORDS]))
    if not keywords or not setup.has_kinds or not (setup.location or setup.source == CELL):
        return
    with collecting_warnings():
        corpus = starting.read_as_it_is(Script(), setup.source, setup.location, "actions", setup.reading(), state.cell)
    if has_episodes(corpus):
        state.fields |= setup.dimensions.typed_for(
            corpus.with_dimensions(setup.dimensions.used(corpus.names)), keywords
        )
        state.fields[KEYWORDS.key] = without_keywords(setup[KEYWORDS], keywords)


def learning(command: Command[Arguments]) -> Command[Arguments]:
    """Make a command ask first if the set-up shows anything other than what it would learn from."""

    @wraps(command)
    def guarded(state: State, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
        go_on = partial(command, state, *arguments, **keywords)
        if state.answers == state.accepted:
            go_on()
        else:
            state.worker.submit(partial(_ask_if_changed, state, go_on))

    return guarded


def _ask_if_changed(state: State, go_on: Callable[[], None]) -> None:
    def accept() -> None:
        state.accepted = state.answers
        go_on()

    data = state.session.data if state.session else None
    if data is None or not _is_changed(state):
        accept()
        return
    question = f"The set-up has changes that were not started. Without them, this learns from {data.training_name}."
    state.ask(question, {"Start the new set-up": partial(start, state), "Go on without them": accept})


def _is_changed(state: State) -> bool:
    try:
        return SetUp(state).plan() != _started_plan(state)
    except ValueError:
        return True
