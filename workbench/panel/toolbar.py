"""The header: the training buttons, the timeline, what is trained and measured on, and any message."""

import html
from collections.abc import Generator
from functools import partial
from itertools import accumulate
from time import monotonic

import numpy as np

from workbench.analysis.inputs import is_shared
from workbench.core.merges import Merge
from workbench.core.tokenizer import Tokenizer
from workbench.panel.drawing import place_of
from workbench.panel.elements import action, button, row, tag, text
from workbench.panel.fields import Slider
from workbench.panel.session import Moment
from workbench.panel.setup.commands import asks_if_set_up_changed
from workbench.panel.state import SIZE, TIMELINE, Notice, State, robot_field
from workbench.panel.worker import Training
from workbench.plots.tokens import token_html
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import Setting, warn
from workbench.support.progress import progress

_PLAY_SECONDS = 0.6
_BATCH_SECONDS = 0.02  # Steps are taken in batches of about this length, so that Pause answers at once.
_DOT = " &nbsp;·&nbsp; "


# Commands


def back(state: State) -> None:
    state.worker.submit(lambda: state.go_to(max(state.now().step - 1, 0)))


@asks_if_set_up_changed
def step(state: State, n_steps: int) -> None:
    state.worker.submit(lambda: list(_forward(state, n_steps)))


@asks_if_set_up_changed
def play(state: State) -> None:
    state.worker.train(_play(state))


def pause(state: State) -> None:
    state.worker.stop()


@asks_if_set_up_changed
def run(state: State) -> None:
    state.worker.train(_run(state))


def dismiss(state: State) -> None:
    state.say("")


def answer(state: State, label: str) -> None:
    if work := state.notice.buttons.get(label):
        state.say("")
        state.worker.submit(work)


def _forward(state: State, n_steps: int) -> Generator[float, None, bool]:
    """Move along the run, and train when it ends. Return whether all the steps were taken."""
    moment = state.now()
    state.go_to(moment.step + n_steps)
    n_new = moment.step + n_steps - moment.full.n_merges
    trainer = moment.trainer
    if n_new <= 0:
        return True
    if trainer is None:
        state.say("This is the last merge, and nothing is being trained. To go on, extend it under Edit or Set up.")
        return False
    n_at_once = 1
    with progress("Merging", n_new, " merges") as advance:
        while n_new > 0:
            started = monotonic()
            n_taken = len(trainer.take_steps(min(n_at_once, n_new)))
            if n_taken == 0:
                state.say(f"Stopped at {trainer.vocab_size:,} tokens: {trainer.stop_reason}.")
                return False
            n_new -= n_taken
            n_at_once = 2 * n_taken if monotonic() - started < _BATCH_SECONDS else (n_taken + 1) // 2
            yield 0
            advance(n_taken)
    return True


def _play(state: State) -> Training:
    while (yield from _forward(state, 1)):
        yield _PLAY_SECONDS


def _run(state: State) -> Training:
    moment = state.now()
    size = whole_number(Setting("vocab_size"), state[SIZE], 1, MAX_VOCAB_SIZE)
    sizes = _sizes_as_trained(moment)
    if size < sizes[0]:
        raise ValueError(f"The vocabulary has {sizes[0]:,} tokens before any merge; ask for a larger size.")
    if size <= sizes[moment.step]:
        state.go_to(int(sizes.searchsorted(size)))
        state.say(f"The run has reached {size:,} tokens already, and the timeline now shows it at that size.")
        return
    last_known_step = min(int(sizes.searchsorted(size)), moment.full.n_merges)
    n_new = max(size - int(sizes[-1]), 0)
    if n_new and moment.trainer:
        moment.trainer.plan(size)
    yield from _forward(state, last_known_step + n_new - moment.step)
    if moment.trainer and (coming := _coming_phase(state.now().full)):
        warn(f"No merge is of the last phase yet: it is {coming}.")


def _sizes_as_trained(moment: Moment) -> Array:
    """Return the size at each step as `train` means it: from the trainer's first step on, gaps in ids count."""
    sizes = moment.full.vocabulary.sizes_by_step
    if moment.trainer is None:
        return sizes
    n_steps = np.arange(len(sizes) - moment.first_step)
    return np.concatenate([sizes[: moment.first_step], moment.trainer.run_history.task.initial_vocab_size + n_steps])


# Drawing


def header(moment: Moment | None) -> str:
    """Draw the header, with places for what changes during a job: the parts "pause", "progress" and "notice"."""
    is_off = moment is None
    is_at_start = moment is None or moment.step == 0
    controls = [
        button("Back", back, style="wb-repeats", title="Show one merge fewer; nothing is lost", disabled=is_at_start),
        button("Step", step, 1, style="wb-repeats wb-primary", title="Take the next merge", disabled=is_off),
        button("×100", step, 100, style="wb-repeats", title="Take a hundred merges", disabled=is_off),
        button("Play", play, title="Take merges slowly", disabled=is_off),
        place_of("pause"),
        button("Run", run, title="Train to the size given", disabled=is_off),
        SIZE,
    ]
    if moment and is_shared(moment.native):
        controls.append(robot_field(moment.native, moment.session))
    if moment:
        n_merges = moment.full.n_merges
        controls.append(Slider(TIMELINE, str(n_merges), most=n_merges, marks=_transitions(moment.full)))
    status = tag("span", _headline(moment) if moment else "Nothing is started.") + place_of("progress")
    subject = tag("div", _subject(moment) if moment else "", class_="wb-subject")
    return row(*controls, middle=True) + tag("div", status, class_="wb-status") + subject + place_of("notice")


def activity_parts(state: State) -> dict[str, str]:
    """Draw the parts of the header that tell of the worker's job."""
    update = state.worker.activity
    is_busy = update is not None or state.worker.is_training
    return {
        "pause": button("Pause", pause, title="Stop training, or any other long work", disabled=not is_busy),
        "progress": html.escape(update.activity) + tag("progress", "", value=update.share) if update else "",
        "notice": _notice(state.notice),
    }


def _notice(notice: Notice) -> str:
    if not notice.lines:
        return ""
    buttons = "".join(button(label, answer, label, style="wb-small") for label in notice.buttons)
    role = {"question": "alertdialog", "error": "alert"}.get(notice.kind, "status")
    closing = tag("button", "", data_action=action(dismiss), class_="wb-small wb-close", aria_label="Close")
    content = ("" if buttons else closing) + text("\n".join(notice.lines)) + buttons
    return tag("div", content, role=role, tabindex=-1, class_=f"wb-message wb-{notice.kind}")


def _subject(moment: Moment) -> str:
    """Name what the tokenizer began from, what it is trained on, and what the views measure on."""
    data, of_all = moment.data, moment.session.data
    facts = {"From": moment.session.opened} if moment.session.opened else {}
    if of_all is not None and of_all.is_trained_on:
        facts["Trained on"] = of_all.training_name
    else:
        facts["Trained on"] = "data that cannot be shown" if moment.trainer else "nothing here"
    facts["Measured on"] = data.measured_name if data else "nothing"
    if data and moment.robot:
        facts["Measured on"] += f" of {moment.robot}"
    return "".join(tag("span", f"{fact} <b>{text(name)}</b>", title=name) for fact, name in facts.items())


def _transitions(tokenizer: Tokenizer) -> list[tuple[int, str]]:
    """Return the step after which each later phase began, and its name."""
    run = tokenizer.run
    if run is None:
        return []
    starts = accumulate((phase.n_merges for phase in run.phases), initial=run.first_rank)
    return [(start, phase.name) for start, phase in zip(starts, run.phases, strict=False) if phase.n_merges][1:]


def _headline(moment: Moment) -> str:
    parts = [
        f"<b>Merge {moment.step:,} of {moment.full.n_merges:,}</b>",
        f"{moment.vocab_size:,} tokens",
        ", ".join(filter(None, [text(moment.full.scheme), _coming_phase(moment.full)])),
    ]
    if moment.latest is not None:
        parts.append(_describe_merge(moment, moment.latest))
    return _DOT.join(parts)


def _coming_phase(tokenizer: Tokenizer) -> str:
    phase = tokenizer.run.next_phase if tokenizer.run else None
    return f"{phase.name} from {phase.planned_size:,} tokens" if phase and phase.planned_size else ""


def _describe_merge(moment: Moment, merge: Merge) -> str:
    token = partial(token_html, moment.full)
    made = token(merge.id)
    if merge.left is not None and merge.right is not None and not moment.is_actions:
        made = f"{token(merge.left)} + {token(merge.right)} → {made}"
    if merge.count:
        made += f", count {merge.count:,}"
    if merge.group is not None:
        made += f" in {text(merge.group)}"
    return f"{_kind_of_merge(moment, merge)}: {made}"


def _kind_of_merge(moment: Moment, merge: Merge) -> str:
    if merge.char is not None:
        return "admitted"
    if moment.scheme.has_offsets:  # An imported tokenizer has no run, so its rule is all there is to go by.
        return "temporal" if merge.offset else "spatial"
    run = moment.full.run
    if run is not None and len(run.phases) > 1 and moment.step > run.first_rank:
        return run.phase_of(moment.step - 1 - run.first_rank).name
    return "latest"
