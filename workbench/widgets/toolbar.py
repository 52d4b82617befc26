"""The training buttons and the timeline, which every view follows."""

from typing import Any

import ipywidgets as ui

from workbench.analysis.display import shown
from workbench.analysis.metrics import vocab_sizes
from workbench.support.checks import MAX_VOCAB_SIZE
from workbench.support.progress import progress
from workbench.widgets.context import Context
from workbench.widgets.elements import Slider, button, row, styled, text
from workbench.widgets.session import Moment

_PLAY_SECONDS = 0.6


class Toolbar:
    def __init__(self, context: Context) -> None:
        self._context, self._session, worker = context, context.session, context.worker
        self.size = ui.BoundedIntText(4096, min=1, max=MAX_VOCAB_SIZE, description="to size", step=1)
        self.size.layout.width, self.size.style.description_width = "136px", "initial"
        self.timeline = Slider(label="Timeline")
        self.timeline.observe(self._on_scrub, "value")
        self.buttons = {
            "Back": button("Back", lambda: worker.submit(self.back), "Show one merge fewer; nothing is lost"),
            "Step": button("Step", lambda: worker.submit(lambda: self.forward(1)), "Take the next merge", primary=True),
            "×100": button("×100", lambda: worker.submit(lambda: self.forward(100)), "Take a hundred merges"),
            "Play": button("Play", lambda: worker.submit(self._play, live=True), "Take merges slowly"),
            "Pause": button("Pause", worker.stop, "Stop training, or any other long work"),
            "Run": button("Run", lambda: worker.submit(self._run, live=True), "Train to the size given"),
        }
        context.on_busy, context.planned_vocab_size = self._show_busy, lambda: self.size.value
        self.widget = styled(row(*self.buttons.values(), self.size, self.timeline), "wb-middle")

    def back(self) -> None:
        if moment := self._session.moment():
            self._session.step = max(moment.step - 1, 0)

    def forward(self, n_steps: int) -> bool:
        """Move along the run, and train when it ends. Returns whether all the steps were taken."""
        if (moment := self._session.moment()) is None:
            return False
        n_new = moment.step + n_steps - moment.run.n_merges
        self._session.step = moment.step + n_steps if n_new < 0 else None
        if n_new <= 0:
            return True
        if moment.trainer is None:
            self._context.say("This is the tokenizer's last merge. To go on, use “Open and train on” under Corpus.")
            return False
        with progress("Merging", n_new, " merges") as advance:
            for _ in range(n_new):
                if moment.trainer.step() is None:
                    self._context.say(f"Stopped at {moment.trainer.vocab_size:,} tokens: {moment.trainer.stop_reason}.")
                    return False
                advance(1)
        return True

    def _play(self) -> None:
        self._context.say("")
        while self.forward(1):
            self._context.worker.rest(_PLAY_SECONDS)

    def _run(self) -> None:
        self._context.say("")
        if moment := self._session.moment():
            sizes = vocab_sizes(moment.run)
            if self.size.value <= sizes[moment.step]:
                raise ValueError(
                    f"The vocabulary already has {sizes[moment.step]:,} tokens here; ask for a larger size."
                )
            beyond = max(self.size.value - int(sizes[-1]), 0)
            self.forward(min(int(sizes.searchsorted(self.size.value)), moment.run.n_merges) + beyond - moment.step)

    def _on_scrub(self, change: Any) -> None:
        worker = self._context.worker
        if not worker.is_current_thread:
            if worker.is_live:
                worker.stop()
            self._session.step = change["new"]
            worker.redraw()

    def _show_busy(self, busy: bool) -> None:
        self.buttons["Pause"].disabled = not (busy or self._context.worker.is_live)

    def draw(self, moment: Moment | None) -> None:
        self._show_busy(False)
        for name in ("Step", "×100", "Play", "Run"):
            self.buttons[name].disabled = moment is None
        self.buttons["Back"].disabled = moment is None or moment.step == 0
        if moment is None:
            self._context.show_status("Nothing is loaded.")
            return
        with self.timeline.hold_sync():
            self.timeline.max = moment.run.n_merges
            self.timeline.value = moment.run.n_merges if self._session.step is None else self._session.step
        self._context.show_status(_headline(moment))


def _headline(moment: Moment) -> str:
    run, step = moment.run, moment.step
    parts = [f"<b>Merge {step:,} of {run.n_merges:,}</b>", f"{vocab_sizes(run)[step]:,} tokens", text(run.scheme)]
    spatial_size = run._run.settings.get("spatial_vocab_size") if run._run else None
    if spatial_size and not run._rules["offset"].any():
        parts[-1] += f", temporal from {int(spatial_size):,} tokens"
    if moment.latest_id is not None:
        left, right, offset, count, id = run._rules[step - 1].item()
        made = shown("token", run.token_label(id))
        if left >= 0 and not moment.is_actions:
            made = f"{shown('token', run.token_label(left))} + {shown('token', run.token_label(right))} → {made}"
        kind = "admitted" if left < 0 else "latest" if run.scheme != "set_bpe" else "temporal" if offset else "spatial"
        parts.append(f"{kind}: {made}" + f", count {count:,}" * bool(count))
    return " &nbsp;·&nbsp; ".join(parts)
