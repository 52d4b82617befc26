"""Train: the candidates, steering, and the run as it grows."""

from collections.abc import Callable
from functools import partial

import ipywidgets as ui

from workbench import plots
from workbench.analysis.display import shown
from workbench.analysis.inputs import is_text
from workbench.core.merges import Merge
from workbench.core.run import Ban
from workbench.core.tokenizer import Tokenizer
from workbench.options.syntax import parse_token
from workbench.panel.elements import (
    Html,
    Plot,
    action,
    button,
    card,
    field,
    note,
    placeholder,
    row,
    sentence_field,
    show_if,
)
from workbench.panel.paged_list import PagedList
from workbench.panel.session import Moment
from workbench.panel.steering import Steering, Verb, lift_ban, steer_at, steerings_of
from workbench.panel.views.base import View
from workbench.panel.views.changes import ChangesCard
from workbench.panel.views.train_variants import GroupsCard, TransitionsCard
from workbench.plots.tokens import key_to_pictures, token_html
from workbench.plots.trees import merge_tree_html
from workbench.support.chips import chips_html

_N_CANDIDATES = 8
_N_STEERINGS = 8


class TrainView(View):
    title = "Train"

    def build(self) -> list[ui.Widget]:
        self.candidates = Html(self._on_click)
        self.steerings = PagedList(_N_STEERINGS, self._on_click)
        self.steering = self.steerings.items
        self.key = Html()
        self.left = field(ui.Text, "Left", 88, placeholder="text or id:7")
        self.right = field(ui.Text, "Right", 88, placeholder="text or id:7")
        self.offset = field(ui.BoundedIntText, "Steps later", 66, min=0, max=2**16)
        self.sample = sentence_field()
        self.chips = Html()
        self.tiling = Plot()
        self.tree = Html(lambda id: self.context.show_token(int(id)))
        self.compression = Plot()
        self.coverage = Plot()
        self.changes = ChangesCard(self.context)
        self.groups = GroupsCard()
        self.transitions = TransitionsCard(self.context, self.job)
        self._listed: tuple[Tokenizer, int] | None = None  # the run and the step whose candidates are shown
        self.redraw_on(self.sample)

        force = button("Force pair", self._steer_typed("force"))
        ban = button("Ban pair", self._steer_typed("ban"))
        self._typing = row(self.left, self.right, self.offset, row(force, ban))
        self._curve_cards = [
            card("Compression", "at every size so far", self.compression),
            card("Coverage", "at this step", self.coverage),
        ]
        choosing = [self.candidates, self._typing, self.steerings.widget, self.key]
        return [
            card("Next merge", "the leading candidates, by count", *choosing),
            card("Latest token", "#rank and ×count of each merge; click one", self.tree),
            card("Sample", "the latest token stands out", self.chips, self.tiling, self.sample, wide=True),
            self.changes.widget,
            self.groups.widget,
            *self._curve_cards,
            self.transitions.widget,
        ]

    def draw(self, moment: Moment) -> None:
        show_if(moment.scheme.has_offsets, self.offset)
        show_if(_can_steer(moment), self._typing)
        show_if(moment.data, *self._curve_cards)
        if not _needs_replay(moment):
            self._list_candidates(moment)
        elif self._listed != (moment.full, moment.step):
            self.candidates.add_class("wb-stale")
        run = moment.full.run
        steerings = steerings_of(run, moment.full.vocabulary.rules)[::-1] if run else []
        self.steerings.show(len(steerings), partial(_steerings_html, moment, steerings), subject=len(steerings))
        self.key.value = note(key_to_pictures(moment.full)) if moment.is_actions else ""
        self.changes.draw(moment)
        self.groups.draw(moment)
        self.transitions.draw(moment)
        self._draw_sample(moment)
        self._draw_latest(moment)

    def draw_later(self, moment: Moment) -> None:
        if self._listed != (moment.full, moment.step):
            self._list_candidates(moment)
        data = moment.data
        if data is None:
            return
        parts = {"training": data.training}
        if data.held_out is not None:
            parts["held out"] = data.held_out
        self.compression.show(plots.compression(moment.full, parts, n_merges=moment.step), id(data))
        self.coverage.show(plots.coverage(moment.full, data.judged, n_merges=moment.step), id(data))
        self.groups.draw_later(moment)
        self.changes.draw_later(moment)

    def steer(self, verb: Verb, left: int, right: int, offset: int) -> None:
        """Force or ban at the timeline's step, which starts a branch there."""
        moment = self.session.moment()
        if moment is None or moment.trainer is None or not _can_steer(moment):
            raise ValueError("There is no run to steer at this step.")
        steer = partial(steer_at, moment.trainer, moment.trainer_step, verb, (left, right, offset))

        def work() -> None:
            steer()
            self.session.step = None

        if moment.step < moment.full.n_merges:
            steer(is_trial=True)
        self.context.replace_run("Branching here", work, n_merges_kept=moment.trainer_step, keeps_edits=True)

    def _draw_sample(self, moment: Moment) -> None:
        data = moment.data
        show_if(not moment.is_actions, self.sample, self.chips)
        show_if(moment.is_actions and data, self.tiling)
        if not moment.is_actions:
            own_sample = data.sample if data else ""
            tokens = moment.tokenizer.tokenize(self.sample.value or own_sample)
            self.chips.value = chips_html(tokens, tokens.ids, marked=[moment.latest_id])
        elif data:
            self.tiling.show(plots.tiling(moment.action_tokenizer, data.sample, marked=moment.latest_id))

    def _draw_latest(self, moment: Moment) -> None:
        latest_id = moment.latest_id
        if latest_id is None:
            self.tree.value = placeholder("Press Step to make the first token.")
        else:
            self.tree.value = merge_tree_html(moment.full, latest_id, max_width=52)

    def _list_candidates(self, moment: Moment) -> None:
        self.candidates.value = _candidates(moment)
        self._listed = (moment.full, moment.step)
        self.candidates.remove_class("wb-stale")

    def _on_click(self, clicked: str) -> None:
        verb, *numbers = clicked.split()
        if verb == "lift":
            self.worker.submit(lambda: self._lift(Ban(*map(int, numbers))))
        elif verb in ("force", "ban"):
            self.worker.submit(lambda: self.steer("force" if verb == "force" else "ban", *map(int, numbers)))
        elif verb == "token":
            self.context.show_token(int(numbers[0]))

    def _lift(self, ban: Ban) -> None:
        def work() -> None:
            assert self.session.trainer
            lift_ban(self.session.trainer, ban)
            self.session.step = None

        self.context.replace_run("Going back to the ban", work, n_merges_kept=ban.n_merges, keeps_edits=True)

    def _steer_typed(self, verb: Verb) -> Callable[[], None]:
        def work() -> None:
            moment = self.session.moment()
            if moment is None:
                return
            left = _typed_id(moment, self.left.value)
            right = _typed_id(moment, self.right.value)
            offset = self.offset.value if moment.scheme.has_offsets else 0
            self.steer(verb, left, right, offset)

        return self.job(work)


def _can_steer(moment: Moment) -> bool:
    return moment.trainer is not None and moment.trainer_step >= 0


def _needs_replay(moment: Moment) -> bool:
    """Tell whether the corpus has a long way to go to this step before it has candidates."""
    if moment.trainer is None or not _can_steer(moment):
        return False
    return not moment.trainer.run_history.is_near(moment.trainer_step)


def _typed_id(moment: Moment, typed: str) -> int:
    token = parse_token(typed)
    if isinstance(token, int) or (moment.is_actions and token.strip().isdecimal()):
        return int(token)
    if is_text(moment.tokenizer):
        id = moment.tokenizer.vocab.get(token)
        if id is not None:
            return int(id)
    raise ValueError(f"{typed!r} is not a token at this step. Type a token's text, or its id as id:123.")


def _link(tokenizer: Tokenizer, id: int) -> str:
    return f'<span class="wb-link" data-action="token {id}">{token_html(tokenizer, id)}</span>'


def _pair(tokenizer: Tokenizer, left: int, right: int, offset: int) -> str:
    left_token = _link(tokenizer, left)
    right_token = _link(tokenizer, right)
    if offset:
        return f"{left_token} + {right_token} at +{offset}"
    return f"{left_token} + {right_token}"


def _candidates(moment: Moment) -> str:
    if moment.trainer is None or not _can_steer(moment):
        return note("These merges were opened, not trained here, so they have no candidates. Extend under Edit.")
    best = moment.trainer.candidates(_N_CANDIDATES, n_merges=moment.trainer_step)
    if not best:
        return note("No pair is left to merge.")
    highest_count = max(merge.count for merge in best)
    lines = [_candidate(moment.full, merge, highest_count) for merge in best]
    listed = f'<div class="wb-candidates">{"".join(lines)}</div>'
    if best[0].group is None:
        return listed
    return listed + note(f"Counted in {best[0].group}, whose turn it is. A forced merge is counted in all groups.")


def _candidate(tokenizer: Tokenizer, merge: Merge, highest_count: int) -> str:
    if merge.left is None or merge.right is None:
        name = f"admit {shown('token', merge.char)}"
        buttons = ""
    else:
        name = _pair(tokenizer, merge.left, merge.right, merge.offset)
        numbers = f"{merge.left} {merge.right} {merge.offset}"
        buttons = action("Force", f"force {numbers}") + action("Ban", f"ban {numbers}")
    bar = f'<div class="wb-bar" style="--share:{merge.count / highest_count:.1%}">{merge.count:,}</div>'
    return f"<div>{name}</div>{bar}<div>{buttons}</div>"


def _steerings_html(moment: Moment, steerings: list[Steering], page: slice) -> str:
    assert moment.full.run
    lines = []
    for n_merges, verb, pair in steerings[page]:
        rank = moment.full.run.first_rank + n_merges
        if verb == "force":
            made = _link(moment.full, int(moment.full.vocabulary.rules["id"][rank]))
            line = f"Forced {_pair(moment.full, *pair)} → {made} as merge {rank + 1:,}"
        else:
            line = f"Banned {_pair(moment.full, *pair)} after merge {rank:,}"
            if moment.trainer:
                line += action("Lift", f"lift {n_merges} {' '.join(map(str, pair))}")
        lines.append(f'<div class="wb-note wb-steering">{line}</div>')
    return "".join(lines)
