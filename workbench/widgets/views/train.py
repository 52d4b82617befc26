"""Train: the candidates, steering, and the run as it grows."""

from typing import Any

import ipywidgets as ui
import pandas as pd

from workbench import plots
from workbench.analysis.display import shown
from workbench.analysis.structure import candidate_table
from workbench.support.chips import chips_html
from workbench.widgets.elements import Html, Plot, action, button, card, field, note, row, show_if
from workbench.widgets.session import Moment
from workbench.widgets.views.base import View

_N_CANDIDATES = 8
_TYPED = str.maketrans("␣↵⇥␍", " \n\t\r")


class TrainView(View):
    title = "Train"

    def build(self) -> list[Any]:
        self.candidates, self.steering = Html(self._on_click), Html(self._on_click)
        self.left, self.right = (field(ui.Text, side, 88, placeholder="text or id:7") for side in ("Left", "Right"))
        self.offset = field(ui.BoundedIntText, "Steps later", 66, min=0, max=2**16)
        self.sample = ui.Text(placeholder="Type a sentence of your own", layout={"width": "auto", "margin": "0"})
        self.chips, self._tiling, self._tree, self._tree_note = Html(), Plot(), Plot(), Html()
        self._compression, self._coverage = Plot(), Plot()
        self._listed: tuple[Any, ...] | None = None
        self.redraw_on(self.sample)
        typed = (button(f"{verb.title()} pair", self._steer_typed(verb)) for verb in ("force", "ban"))
        self._typing = row(self.left, self.right, self.offset, row(*typed))
        self._curves = [
            card("Compression", "at every size so far", self._compression),
            card("Coverage", "at this step", self._coverage),
        ]
        return [
            card("Next merge", "the leading candidates, by count", self.candidates, self._typing, self.steering),
            card("Latest token", "#rank and ×count of each merge", self._tree_note, self._tree),
            card("Sample", "the latest token stands out", self.chips, self._tiling, self.sample, wide=True),
            *self._curves,
        ]

    def draw(self, moment: Moment) -> None:
        latest, data = moment.latest_id, moment.data
        show_if(not moment.is_actions, self.sample, self.chips)
        show_if(moment.is_actions and data, self._tiling)
        show_if(moment.run.scheme == "set_bpe", self.offset)
        show_if(self._can_steer(moment), self._typing)
        show_if(latest is not None, self._tree)
        show_if(data, *self._curves)
        if not moment.is_actions:
            tokens = moment.tokenizer.tokenize(self.sample.value or (data.sample if data else ""))
            self.chips.value = chips_html(tokens, tokens.ids, marked=[latest])
        elif data:
            self._tiling.show(plots.tiling(moment.tokenizer, data.sample, marked=latest))
        self._tree_note.value = '<div class="wb-empty">Press Step to make the first token.</div>' * (latest is None)
        if latest is not None:
            self._tree.show(plots.merge_tree(moment.run, latest, max_width=52))
        self.steering.value = _steering(moment)
        engine = moment.trainer._engine if moment.trainer else None
        if not self._can_steer(moment) or (engine and engine[1] == moment.step - moment.first_step):
            self._list_candidates(moment)
        elif self._listed != (moment.run, moment.step):  # the corpus has to be brought to this step first
            self.candidates.add_class("wb-stale")

    def draw_later(self, moment: Moment) -> None:
        if self._listed != (moment.run, moment.step):
            self._list_candidates(moment)
        if data := moment.data:
            parts = {"training": data.training} | ({} if data.held_out is None else {"held out": data.held_out})
            self._compression.show(plots.compression(moment.run, parts, n_merges=moment.step), id(data))
            self._coverage.show(plots.coverage(moment.run, data.judged, n_merges=moment.step), id(data))

    def steer(self, verb: str, left: int, right: int, offset: int) -> None:
        """Force or ban at the timeline's step, which starts a branch there."""
        moment = self.session.moment()
        if moment is None or not self._can_steer(moment):
            raise ValueError("There is no run to steer at this step.")

        def work() -> None:
            self.session.step = moment.step  # the timeline may have moved while the question was open
            getattr(self.session.branch(), verb)(left, right, offset)

        self.context.replace_run("Branching here", work, n_merges_kept=moment.step - moment.first_step)

    def _can_steer(self, moment: Moment) -> bool:
        return moment.trainer is not None and moment.step >= moment.first_step

    def _list_candidates(self, moment: Moment) -> None:
        if moment.trainer and self._can_steer(moment):
            best = moment.trainer.candidates(_N_CANDIDATES, n_merges=moment.step - moment.first_step)
            content = _bars(candidate_table(moment.run, best)) if best else note("No pair is left to merge.")
        else:
            content = note(
                "These merges were opened, not trained here, so they have no candidates. Scrub the timeline."
            )
        self.candidates.value, self._listed = content, (moment.run, moment.step)
        self.candidates.remove_class("wb-stale")

    def _on_click(self, name: str) -> None:
        verb, *numbers = name.split()
        if verb == "lift":
            self.worker.submit(lambda: self._lift(tuple(map(int, numbers))))
        elif verb in ("force", "ban"):
            self.worker.submit(lambda: self.steer(verb, *map(int, numbers)))

    def _lift(self, ban: tuple[int, ...]) -> None:
        self.context.replace_run(
            "Going back to the ban", lambda: self.session.rewind(ban[0], ban), n_merges_kept=ban[0]
        )

    def _steer_typed(self, verb: str) -> Any:
        def work() -> None:
            if moment := self.session.moment():
                left, right = (_typed_id(moment, each.value) for each in (self.left, self.right))
                self.steer(verb, left, right, self.offset.value * (moment.run.scheme == "set_bpe"))

        return lambda: self.worker.submit(work)


def _typed_id(moment: Moment, typed: str) -> int:
    if (typed.startswith("id:") or moment.is_actions) and typed.removeprefix("id:").strip().isdecimal():
        return int(typed.removeprefix("id:"))
    if moment.is_actions or (id := moment.tokenizer.vocab.get(typed.translate(_TYPED))) is None:
        raise ValueError(f"{typed!r} is not a token at this step. Type a token's text, or its id as id:123.")
    return int(id)


def _pair(left: str, right: str, offset: int) -> str:
    return f"{shown('token', left)} + {shown('token', right)}" + f" at +{offset}" * bool(offset)


def _bars(table: pd.DataFrame) -> str:
    cells = []
    for each in table.to_dict("records"):
        is_pair, numbers = pd.notna(each["left"]), f"{each['left']} {each['right']} {each['offset']}"
        name = (
            _pair(each["left_token"], each["right_token"], each["offset"])
            if is_pair
            else f"admit {shown('token', each['left_token'])}"
        )
        bar = f'<div class="wb-bar" style="--share:{each["count"] / table["count"].max():.1%}">{each["count"]:,}</div>'
        buttons = action("Force", f"force {numbers}") + action("Ban", f"ban {numbers}") if is_pair else ""
        cells.append(f"<div>{name}</div>{bar}<div>{buttons}</div>")
    return f'<div class="wb-candidates">{"".join(cells)}</div>'


def _steering(moment: Moment) -> str:
    run, label = moment.run._run, moment.run.token_label
    if run is None:
        return ""
    first, entries = moment.run.n_merges - run.n_merges, []
    for step in run.forced:
        left, right, offset = moment.run._rules[first + step].item()[:3]
        entries.append((step + 0.5, f"Forced {_pair(label(left), label(right), offset)} as merge {first + step + 1:,}"))
    for ban in run.bans:
        lift = action("Lift", "lift " + " ".join(map(str, ban))) * bool(moment.trainer)
        pair = _pair(label(ban.left), label(ban.right), ban.offset)
        entries.append((ban.n_merges, f"Banned {pair} after merge {first + ban.n_merges:,}{lift}"))
    return "".join(f'<div class="wb-note" style="margin:3px 0">{entry}</div>' for _, entry in sorted(entries)[-8:])
