"""The training buttons and the timeline, which every view follows."""

from collections.abc import Mapping
from itertools import accumulate

import ipywidgets as ui
import numpy as np

from workbench.core.merges import Merge
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.panel.context import Context
from workbench.panel.elements import Slider, button, repeating, row, show_if, styled, text
from workbench.panel.session import Moment
from workbench.plots.tokens import token_html
from workbench.runs.planning import DEFAULT_SIZE
from workbench.support.arrays import Array
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import warn
from workbench.support.progress import progress

_PLAY_SECONDS = 0.6


class Toolbar:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._session = context.session
        self.size = ui.BoundedIntText(DEFAULT_SIZE, min=1, max=MAX_VOCAB_SIZE, description="to size", step=1)
        self.size.layout.width = "136px"
        self.size.style.description_width = "initial"
        self.timeline = Slider(label="Timeline")
        self.timeline.observe(self._on_scrub, "value")
        self.robot = ui.Dropdown(description="Robot", tooltip="The one that the views show", layout={"width": "170px"})
        self.robot.style.description_width = "initial"
        self.robot.observe(self._on_robot, "value")
        self._robot_drawn = ""
        show_if(False, self.robot)
        worker = context.worker
        buttons = [
            button("Back", lambda: worker.submit(self.back), "Show one merge fewer; nothing is lost"),
            button("Step", lambda: worker.submit(lambda: self.forward(1)), "Take the next merge", primary=True),
            button("×100", lambda: worker.submit(lambda: self.forward(100)), "Take a hundred merges"),
            button("Play", lambda: worker.submit(self._play, live=True), "Take merges slowly"),
            button("Pause", worker.stop, "Stop training, or any other long work"),
            button("Run", lambda: worker.submit(self._run, live=True), "Train to the size given"),
        ]
        self.buttons = {each.description: each for each in buttons}
        self.widget = styled(row(*buttons, self.size, self.robot, self.timeline), "wb-middle")
        for name in ("Back", "Step", "×100"):
            repeating(self.buttons[name])
        context.on_busy = self._show_busy
        context.planned_vocab_size = lambda: self.size.value

    def back(self) -> None:
        moment = self._session.moment()
        if moment:
            self._session.step = max(moment.step - 1, 0)

    def forward(self, n_steps: int) -> bool:
        """Move along the run, and train when it ends. Returns whether all the steps were taken."""
        moment = self._session.moment()
        if moment is None:
            return False
        goal = moment.step + n_steps
        n_new = goal - moment.full.n_merges
        self._session.step = goal if n_new < 0 else None
        if n_new <= 0:
            return True
        if moment.trainer is None:
            self._context.say("This is the last merge. To go on, extend it under Edit, or use “Open and train on”.")
            return False
        self._session.plan_for(self.size.value)
        return self._train(moment.trainer, n_new)

    def draw(self, moment: Moment | None) -> None:
        self._show_busy(False)
        for name in ("Step", "×100", "Play", "Run"):
            self.buttons[name].disabled = moment is None
        self.buttons["Back"].disabled = moment is None or moment.step == 0
        self._draw_robots()
        if moment is None:
            self._context.show_status("Nothing is loaded.")
            return
        step = self._session.step  # the user may have dragged on since the moment was taken
        with self.timeline.hold_sync():
            self.timeline.max = moment.full.n_merges
            self.timeline.marks = _transitions(moment.full)
            self.timeline.value = moment.full.n_merges if step is None else step
        self._context.show_status(_headline(moment))

    def _draw_robots(self) -> None:
        robots = self._session.robots if self._session.robot else ()
        show_if(robots, self.robot)
        if self.robot.options != robots:
            self.robot.options = robots
            self._robot_drawn = ""
        if self._robot_drawn != self._session.robot:  # Otherwise the user may just have chosen another.
            self._robot_drawn = self._session.robot
            self.robot.value = self._session.robot or None

    def _on_robot(self, change: Mapping[str, str]) -> None:
        if not self._context.worker.is_current_thread:
            self._context.worker.submit(lambda: self._session.show_robot(change["new"]))

    def _train(self, trainer: Trainer[Tokenizer], n_steps: int) -> bool:
        with progress("Merging", n_steps, " merges", is_merging=True) as advance:
            for _ in range(n_steps):
                if trainer.step() is None:
                    self._context.say(f"Stopped at {trainer.vocab_size:,} tokens: {trainer.stop_reason}.")
                    return False
                advance(1)
        return True

    def _play(self) -> None:
        self._context.say("")
        while self.forward(1):
            self._context.worker.rest(_PLAY_SECONDS)

    def _run(self) -> None:
        self._context.say("")
        moment = self._session.moment()
        if moment is None:
            return
        size = self.size.value
        sizes = _sizes_as_trained(moment)
        if size <= sizes[moment.step]:
            raise ValueError(f"The vocabulary already has {sizes[moment.step]:,} tokens here; ask for a larger size.")
        last_known_step = min(int(sizes.searchsorted(size)), moment.full.n_merges)
        n_new = max(size - int(sizes[-1]), 0)
        if n_new and moment.trainer is not None:
            with moment.trainer.run_history.lock:
                moment.trainer.run_history.plan(size)
        self.forward(last_known_step + n_new - moment.step)
        self._warn_of_unreached_phase()

    def _warn_of_unreached_phase(self) -> None:
        moment = self._session.moment()
        phase = moment.full.run.next_phase if moment and moment.trainer and moment.full.run else None
        if phase is not None and phase.planned_size:
            warn(f"No merge is of the {phase.name} phase yet: it begins at {phase.planned_size:,} tokens.")

    def _on_scrub(self, change: Mapping[str, int]) -> None:
        worker = self._context.worker
        if worker.is_current_thread:
            return
        if worker.is_live:
            worker.stop()
        self._session.step = change["new"]
        worker.redraw()

    def _show_busy(self, busy: bool) -> None:
        can_pause = busy or self._context.worker.is_live
        self.buttons["Pause"].disabled = not can_pause


def _sizes_as_trained(moment: Moment) -> Array:
    """Return the size at each step as `train` means it: from the trainer's first step on, gaps in ids count."""
    sizes = moment.full.vocabulary.sizes_by_step
    if moment.trainer is None:
        return sizes
    base_sizes = sizes[: moment.first_step]
    n_steps = np.arange(len(sizes) - moment.first_step)
    return np.concatenate([base_sizes, moment.trainer.run_history.task.initial_vocab_size + n_steps])


def _transitions(tokenizer: Tokenizer) -> list[tuple[int, str]]:
    """Return the step after which each later phase began, and its name."""
    run = tokenizer.run
    if run is None:
        return []
    starts = accumulate((phase.n_merges for phase in run.phases), initial=run.first_rank)
    return [(start, phase.name) for start, phase in zip(starts, run.phases, strict=False) if phase.n_merges][1:]


def _headline(moment: Moment) -> str:
    size = moment.full.vocabulary.sizes_by_step[moment.step]
    parts = [
        f"<b>Merge {moment.step:,} of {moment.full.n_merges:,}</b>",
        f"{size:,} tokens",
        text(moment.full.scheme) + _coming_phase(moment.full),
    ]
    latest = moment.latest
    if latest is not None:
        parts.append(_describe_merge(moment, latest))
    return " &nbsp;·&nbsp; ".join(parts)


def _coming_phase(tokenizer: Tokenizer) -> str:
    phase = tokenizer.run.next_phase if tokenizer.run else None
    if phase is None or not phase.planned_size:
        return ""
    return f", {phase.name} from {phase.planned_size:,} tokens"


def _describe_merge(moment: Moment, merge: Merge) -> str:
    def token(id: int) -> str:
        return token_html(moment.full, id)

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
    if moment.scheme.has_offsets:  # an imported tokenizer has no run, so its rule is all there is to go by
        return "temporal" if merge.offset else "spatial"
    run = moment.full.run
    if run is not None and len(run.phases) > 1 and moment.step > run.first_rank:
        return run.phase_of(moment.step - 1 - run.first_rank).name
    return "latest"
