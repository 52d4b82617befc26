"""The state of a panel. Commands change it, views draw it, and nothing else remembers anything."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from workbench.analysis.inputs import is_shared, is_universal
from workbench.analysis.rate_distortion import as_baseline
from workbench.analysis.usage import remembered
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.panel.data import Corpus, robot_of
from workbench.panel.elements import Command
from workbench.panel.fields import Field, Menu, Pager, Size, Slider, Toggles, Typed, as_choices
from workbench.panel.session import Moment, Session, viewable
from workbench.panel.upload import Upload
from workbench.panel.worker import Work, Worker
from workbench.support.progress import announce
from workbench.training import resume

Value = TypeVar("Value")
Kind = Literal["", "error", "warning", "question"]

SET_UP = "set-up: "  # The keys of the set-up's fields begin with this.
ROLE = "role: "  # So do those of the roles under Edit, whose defaults are one tokenizer's own.
TIMELINE = "Timeline"  # It is empty while it follows the end of the run.
TOKEN = "Token"  # the id that Merge tree shows; it is empty while that follows the latest

_USUAL_SIZE = 4096
SIZE = Size("to size", f"{_USUAL_SIZE:,}", width=124)

_USUAL_GROWTH = 1000
_NAME_CHARS = 40
_N_REMEMBERED = 6


@dataclass(frozen=True)
class Notice:
    """The message or the question under the toolbar, with the work that each button does."""

    lines: tuple[str, ...] = ()
    kind: Kind = ""
    buttons: Mapping[str, Work] = field(default_factory=dict)
    outlasts_jobs: bool = False


class Cell(NamedTuple):
    """What the cell that made the panel gave it."""

    corpus: Corpus | None = None
    measured: Corpus | None = None
    tokenizer: Tokenizer | None = None
    trainer: Trainer[Tokenizer] | None = None


class State:
    """Sessions change only on the worker's thread. What both threads use is a dict of texts, or is replaced whole."""

    def __init__(self, worker: Worker, cell: Cell, titles: Sequence[str]) -> None:
        self.tabs = Toggles("View", "Train", choices=as_choices(*titles), are_tabs=True)
        self.worker = worker
        self.cell = cell
        self.fields: dict[str, str] = {}  # all that was typed or chosen; a field that is missing is at its default
        self.session: Session | None = None
        self.kept: Mapping[str, Session] = {}  # for Compare, by name; the source of each is a tokenizer
        self.results: Mapping[str, Any] = {}  # what was measured on request, by name, in this session
        self.saved: Tokenizer | None = None  # the last that was saved whole, in our own format
        self.saved_in: Path | None = None
        self.notice = Notice()
        self.upload = Upload()
        self.accepted: Mapping[str, str] = {}  # the set-up under which the user has agreed to go on with this session
        self.files_version = 0  # Whatever was read from files is read again when this changes.
        self._usual_size = SIZE.default
        self._moment: Moment | None = None
        self._remembered: deque[tuple[object, Any]] = deque(maxlen=_N_REMEMBERED)

    def __getitem__(self, field: Field[Value]) -> Value:
        return field.read(self.fields)

    def pager(self, name: str) -> Pager:
        return Pager(f"page of {name}", self.fields.get(f"page of {name}", ""))

    def remember(self, read: Callable[..., Value], *arguments: object) -> Value:
        """Call a function that is slow or reads files, unless it just had these arguments and no job ran since."""
        call = (read, arguments)
        for earlier, result in list(self._remembered):
            if earlier == call:
                return result
        result = read(*arguments)
        self._remembered.append((call, result))
        return result

    def forget_files(self) -> None:
        self.files_version += 1
        self._remembered.clear()

    # The moment on show

    def moment(self) -> Moment | None:
        """Return what to draw. It looks at the trainer afresh, since a cell may have used it.

        Tokenizers stay the same objects while they can, as the analyses remember their results by them.
        """
        session, last = self.session, self._moment
        if session is None:
            return None
        source = session.source
        if not isinstance(source, Trainer):
            native = source
        elif last and last.session.source is source and source.run_history.made(last.native):
            native = last.native
        else:
            native = source.tokenizer()
        robot = self[robot_field(native, session)] if is_shared(native) else ""
        step = int(self[Slider(TIMELINE, str(native.n_merges), most=native.n_merges)])
        is_same_run = last is not None and last.native is native and last.robot == robot
        if last and is_same_run and last.session is session and last.step == step:
            return last
        moment = Moment(session, native, last.full if last and is_same_run else viewable(native, robot), step, robot)
        self._moment = moment
        return moment

    def now(self) -> Moment:
        """Return the moment, for a command that needs one."""
        moment = self.moment()
        if moment is None:
            raise ValueError("There is no tokenizer yet. Press Start, under Set up.")
        return moment

    def go_to(self, step: int | None) -> None:
        """Move the timeline. At the end of the run, or for None, it follows the run from then on."""
        is_end = step is None or self._moment is None or step >= self._moment.native.n_merges
        self.fields[TIMELINE] = "" if is_end else str(step)

    def show(self, session: Session, step: int | None = None) -> None:
        """Show another session. What was chosen for the last one's tokenizer is dropped."""
        is_same_source = self.session is not None and self.session.source is session.source
        self.session = session
        self.results = {}
        self.accepted = session.answers
        if is_same_source:
            return
        self.fields |= {TIMELINE: "" if step is None else str(step), TOKEN: ""}
        for key in [key for key in dict(self.fields) if key.startswith(ROLE)]:
            del self.fields[key]
        self.fit_size()

    def fit_size(self) -> None:
        """Let the size to train to follow the vocabulary, unless the user has typed one that is still ahead."""
        n_tokens = self.session.source.vocab_size if self.session else 0
        typed = SIZE.text_in(self.fields)
        digits = "".join(filter(str.isdecimal, typed))
        if typed == self._usual_size or not digits or int(digits) <= n_tokens:
            self._usual_size = f"{_USUAL_SIZE if n_tokens < _USUAL_SIZE else n_tokens + _USUAL_GROWTH:,}"
            self.fields[SIZE.key] = self._usual_size

    def lead_to(self, title: str) -> None:
        if title in self.tabs.choices:
            self.fields[self.tabs.key] = title
        else:
            self.say(f"This panel was opened without the view “{title}”.")

    # Messages and questions

    def say(self, message: str, kind: Kind = "") -> None:
        """Show a message in place of the last message or question. An empty one shows nothing."""
        self.notice = Notice((message,) if message else (), kind)

    def add(self, message: str, kind: Kind = "") -> None:
        """Add a line to what has been said or asked."""
        notice = self.notice
        if message not in notice.lines:
            self.notice = replace(notice, lines=(*notice.lines, message), kind=notice.kind or kind)

    def warn(self, *messages: str) -> None:
        for message in messages:
            self.add(message, "warning")

    def ask(self, question: str, buttons: Mapping[str, Work]) -> None:
        self.notice = Notice((question,), "question", {**buttons, "Cancel": lambda: None})

    def unless_lost(self, what: str, work: Work, *, n_merges_kept: int = 0, keeps_edits: bool = False) -> None:
        """Do `work`, after asking if it would discard merges or edits that are kept nowhere else."""
        moment = self.moment()
        n_lost = moment.trainer.n_merges - n_merges_kept if moment and moment.trainer else 0
        loses_edits = moment is not None and moment.session.undone is not None and not keeps_edits
        if moment is None or (n_lost <= 0 and not loses_edits) or self.is_kept(moment, self.saved):
            work()
            return

        def keep() -> None:
            self.keep_all()
            work()

        merges = "merge" if n_lost == 1 else "merges"
        lost = f"{n_lost:,} {merges} of this run" if n_lost > 0 else "the edits of this tokenizer"
        self.ask(f"{what} drops {lost}.", {"Keep it for Compare": keep, "Discard it": work})

    # Tokenizers that are kept for Compare

    @property
    def kept_tokenizers(self) -> dict[str, Tokenizer]:
        return {name: kept.source for name, kept in self.kept.items() if isinstance(kept.source, Tokenizer)}

    def keep(self, moment: Moment) -> str:
        """Keep the tokenizer of a moment, and return the name that it got."""
        tokenizer = moment.result
        kept = replace(moment.session, source=tokenizer, undone=None)
        if moment.trainer and moment.trainer_step is not None:
            kept = replace(kept, prepared=moment.trainer.run_history.task.prepared)
        else:
            kept = replace(kept, lines=tuple(moment.lines()))
        kind = f"shared {tokenizer.scheme}" if moment.robot else tokenizer.scheme
        return self.keep_as(f"{(kept.before and kept.opened) or kind}, {tokenizer.vocab_size:,}", kept)

    def keep_all(self) -> str:
        """Keep every merge that there is now, and return the name."""
        moment = self.now()
        return self.keep(replace(moment, step=moment.native.n_merges))

    def keep_as(self, wanted_name: str, kept: Session) -> str:
        name = wanted_name = wanted_name[-_NAME_CHARS:]
        number = 1
        while name in self.kept:
            number += 1
            name = f"{wanted_name} ({number})"
        self.kept = {**self.kept, name: kept}
        return name

    def is_kept(self, moment: Moment, *others: Tokenizer | None) -> bool:
        """Tell whether all the merges of a moment's run are kept for Compare, or are those of another tokenizer."""
        trainer = moment.trainer
        tokenizers = [*self.kept_tokenizers.values(), *filter(None, others)]
        return moment.native in tokenizers or (trainer is not None and any(map(trainer.run_history.made, tokenizers)))

    def kept_as_seen(self, moment: Moment) -> dict[str, Tokenizer]:
        """Return the kept tokenizers as the views show them: a shared one or FAST+ as the moment's robot's."""
        seen = {}
        for name, kept in self.kept_tokenizers.items():
            tokenizer, robot = kept, moment.robot
            if is_shared(tokenizer) and moment.is_actions and robot not in tokenizer.robots:
                robot = robot_of(tokenizer, moment.full.quantizer.names) or ""
            if is_universal(tokenizer) and moment.is_actions and moment.data:
                tokenizer = _for_recording(tokenizer, moment.data.training, moment.full.quantizer.horizon)
            seen[name] = viewable(tokenizer, robot)
        return seen

    def reopened(self, name: str) -> Session:
        """Return a kept session, with a trainer again if its run can go on."""
        kept = self.kept[name]
        if kept.prepared is None:
            return kept
        return replace(kept, source=resume(self.kept_tokenizers[name], kept.prepared), prepared=None)


def _for_recording(fast: Tokenizer, training: Corpus, horizon: int | None) -> Tokenizer:
    return remembered(f"for {horizon} steps", fast, training, lambda: as_baseline(fast, training, horizon))


def set_up_of(typed: Typed) -> dict[str, str]:
    """Return what the set-up's fields hold."""
    return {key: text for key, text in dict(typed).items() if key.startswith(SET_UP)}


def robot_field(shared: Any, session: Session) -> Menu:
    """Return the menu of a shared vocabulary's robots, which starts at the first that has a recording."""
    default = next(iter(session.data.corpus)) if session.data else ""
    return Menu("Robot", default, width=170, choices=as_choices(*shared.robots))


def job(work: Command) -> Command:
    """Make a command that hands its work to the worker. After the state, that gets the fields as they are now."""

    @wraps(work)
    def submit(state: State, *arguments: object) -> None:
        typed = dict(state.fields)

        def announced() -> None:
            announce("Working")
            work(state, typed, *arguments)

        state.worker.submit(announced)

    return submit
