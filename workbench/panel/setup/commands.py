"""What the set-up's one button does, how a cell starts a panel, and the guard on everything else that learns."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial, wraps

from workbench.analysis.inputs import has_episodes, is_text
from workbench.panel.elements import Command
from workbench.panel.fields import Typed
from workbench.panel.script import Script
from workbench.panel.session import Session
from workbench.panel.setup import answers, starting
from workbench.panel.setup.answers import KEYWORDS, PURPOSE, PURPOSES, SetUp
from workbench.panel.setup.dimensions import positional
from workbench.panel.setup.keywords import with_keywords
from workbench.panel.setup.source import CELL, NOTHING, SOURCE
from workbench.panel.state import Notice, State, job, set_up_of
from workbench.panel.wording import in_labels
from workbench.panel.worker import Work
from workbench.support.messages import collecting_warnings

ASKING_PURPOSE = "Under Settings, say what the tokenizer is for. That decides how it is trained."


@job
def start(state: State, typed: Typed) -> None:
    """Do what the set-up says. All that can fail is done before any question, so that nobody is asked in vain."""
    setup = SetUp(state, {**typed, **_move_to_table(state, typed)})
    if state.session and keeps_run(state, setup):
        _show(state, _attempt(partial(starting.with_measured, state.session), setup), "The run stays.")
        return
    if setup.lacks_purpose:
        raise ValueError(ASKING_PURPOSE)
    session = _attempt(starting.new_session, setup)
    begun = "Started." if setup.scheme else "Resumed." if setup.resumes else "Extending: every id stays."
    advice = f"{begun} Press Step for a merge, or Run." if session.trainer else "Opened. Coverage shows how it does."
    state.unless_lost("Starting again", partial(_show, state, session, advice, "Train" if session.trainer else "Try"))


def start_from_cell(state: State, typed: Typed, share: float) -> None:
    """Fill in the set-up with what the cell gave, and start as the button would. A cell's trainer is used itself."""
    corpus, measured, tokenizer, trainer = state.cell
    filled = {answers.SHARE.key: answers.as_percent(share if measured is None else 0)}
    if corpus is not None:
        filled[SOURCE] = CELL
    elif tokenizer and not is_text(tokenizer):
        filled[SOURCE] = NOTHING
    if tokenizer:
        filled |= {answers.START: CELL, answers.ONLY_MEASURE.key: "yes"}
    if trainer:
        filled |= {answers.START: CELL, answers.RUN_SHARE.key: "0"}
    state.fields.update(filled)
    setup = SetUp(state, filled)
    session = _attempt(partial(starting.session_of, trainer) if trainer else starting.new_session, setup)
    state.show(session)
    if setup.lacks_purpose:
        buttons: dict[str, Work] = {label: partial(_start_for, state, purpose) for purpose, label in PURPOSES.items()}
        question = "What is this tokenizer for? That decides how it is trained."
        state.notice = Notice((question,), "question", buttons | {"Only to look at": lambda: None}, outlasts_jobs=True)
    state.warn(*session.warnings)


def _start_for(state: State, purpose: str) -> None:
    state.fields[PURPOSE.key] = purpose
    if "Set up" in state.tabs.choices:
        state.lead_to("Set up")  # It may need more answers.
    start(state)


def return_to(state: State, session: Session) -> None:
    """Show an earlier session with the set-up that it had. What was typed for other data stays."""
    source = SetUp(state, session.answers).source
    for key in set_up_of(state.fields).keys() | session.answers.keys():
        if not source.is_of_another(key):
            state.fields.pop(key, None)
            state.fields |= {key: session.answers[key]} if key in session.answers else {}
    state.show(session)


def keeps_run(state: State, setup: SetUp) -> bool:
    """Tell whether the set-up differs from the session's in what is measured on, and in nothing else."""
    started = SetUp(state, state.session.answers) if state.session else setup
    return setup.other != started.other and setup.run_answers == started.run_answers


def _attempt(make: Callable[[SetUp], Session], setup: SetUp) -> Session:
    """Make a session. Its errors and warnings speak of the fields that are on show, and the warnings stay with it."""
    try:
        with collecting_warnings() as notices:
            setup.check()
            session = make(setup)
    except ValueError as error:
        raise ValueError(in_labels(error, **setup.labels)) from None
    return replace(session, warnings=tuple(dict.fromkeys(in_labels(each, **setup.labels) for each in notices)))


def _show(state: State, session: Session, message: str, view: str = "") -> None:
    state.show(session)
    state.say(message)
    state.warn(*session.warnings)
    if view in state.tabs.choices:
        state.lead_to(view)


def move_to_table(state: State) -> None:
    """Once the user leaves a field, let the table take what it says of single dimensions, and hold that by name."""
    state.worker.submit(partial(_move_to_table, state, dict(state.fields)), is_quiet=True)


def _move_to_table(state: State, typed: Typed) -> dict[str, str]:
    """Return the fields that have changed. What cannot be read stays where it is, and Start says why."""
    with suppress(ValueError, TypeError, OSError), collecting_warnings():
        setup = SetUp(state, typed)
        keywords = positional(setup.settings())
        if keywords and setup.has_kinds and has_episodes(corpus := setup.source.read(Script())):
            changed, left = setup.source.dimensions.taking(corpus, keywords)
            changed[KEYWORDS.key] = with_keywords(setup[KEYWORDS], keywords, left)
            changed |= {field.key: "" for option, field in setup.fields.items() if option.name in keywords}
            state.fields |= changed
            return changed
    return {}


def asks_if_set_up_changed(command: Command) -> Command:
    """Make a command ask first if the set-up shows anything other than what it would learn from."""

    @wraps(command)
    def guarded(state: State, *arguments: object) -> None:
        go_on = partial(command, state, *arguments)
        if set_up_of(state.fields) == state.accepted:
            go_on()
        else:
            state.worker.submit(partial(_ask_if_changed, state, go_on))

    return guarded


def _ask_if_changed(state: State, go_on: Callable[[], object]) -> None:
    def accept() -> None:
        state.accepted = set_up_of(state.fields)
        go_on()

    session = state.session
    is_changed = session and SetUp(state, session.answers).run_answers != SetUp(state, state.fields).run_answers
    if not (session and session.data and is_changed):
        accept()
        return
    unchanged = f"This run keeps its settings, and learns from {session.data.name}."
    question = f"The set-up has changes, but Start was not pressed. {unchanged}"
    state.ask(question, {"Start the new set-up": partial(start, state), "Go on without them": accept})
