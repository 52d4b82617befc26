"""Train: the candidates, steering, and the run as it grows."""

from collections.abc import Iterator, Sequence
from functools import partial

from plotly.graph_objects import Figure

from workbench import plots
from workbench.analysis.actions import short_label
from workbench.analysis.display import shown
from workbench.analysis.inputs import is_actions, is_text
from workbench.core.merges import Merge
from workbench.core.run import Ban
from workbench.core.tokenizer import Tokenizer
from workbench.options.syntax import parse_token
from workbench.panel.data import Data
from workbench.panel.drawing import WIDE, Card, quick, slow
from workbench.panel.elements import button, note, placeholder, row, text
from workbench.panel.fields import Number, Pager, Text, Typed
from workbench.panel.session import Moment
from workbench.panel.setup.commands import asks_if_set_up_changed
from workbench.panel.state import State, job
from workbench.panel.steering import Steering, Verb, lift_ban, steer_at, steerings_of
from workbench.panel.views import changes, train_variants
from workbench.plots.tokens import key_to_pictures, token_html
from workbench.plots.trees import key_to_trees, merge_tree_html
from workbench.support.chips import chips_html

LEFT = Text("Left", hint="text or id:7", width=88)
RIGHT = Text("Right", hint="text or id:7", width=88)
OFFSET = Number("Steps later", "0", width=70, most=2**16)
SENTENCE = Text("Your sentence", hint="Type a sentence of your own")

_N_CANDIDATES = 8
_N_STEERINGS = 8


def cards(state: State, moment: Moment) -> Iterator[Card]:
    data = moment.data
    step = moment.trainer_step
    is_near = moment.trainer is None or step is None or moment.trainer.run_history.is_near(step)
    candidates = quick(_candidates, moment) if is_near else slow(_candidates, moment)
    offset = [OFFSET] if moment.scheme.has_offsets else []
    typing = row(
        LEFT, RIGHT, *offset, button("Force pair", steer_typed, "force"), button("Ban pair", steer_typed, "ban")
    )
    steerings = _steerings(moment, state.pager("steerings"))
    key = note(key_to_pictures(moment.full))
    hint = "the commonest pairs in the training data"
    yield Card("Next merge", hint, candidates, "" if step is None else typing, steerings, key)
    yield Card("Latest token", "how it is built; click a box", quick(_latest, moment))
    if not moment.is_actions:
        sample = quick(_chips, moment, state[SENTENCE])
        yield Card("Sample", "the latest token stands out", sample, row(SENTENCE.control()), style=WIDE)
    elif data:
        yield Card(
            "Sample", f"of {data.measured_name}; the latest token stands out", quick(_tiling, moment, data), style=WIDE
        )
    yield from changes.cards(moment)
    if data:
        yield from train_variants.groups_card(moment, data)
        yield Card("Compression", "at every size so far", slow(_compression, moment, data))
        coverage = slow(plots.coverage, moment.full, data.measured, n_merges=moment.step)
        yield Card("Coverage", f"of {data.measured_name}, at this step", coverage)
        yield from train_variants.transitions_card(state, moment, data)


# Steering


@asks_if_set_up_changed
def steer(state: State, verb: Verb, left: int, right: int, offset: int) -> None:
    state.worker.submit(partial(_steer, state, verb, left, right, offset))


@asks_if_set_up_changed
@job
def steer_typed(state: State, typed: Typed, verb: Verb) -> None:
    moment = state.now()
    offset = int(OFFSET.read(typed)) if moment.scheme.has_offsets else 0
    _steer(state, verb, _typed_id(moment, LEFT.read(typed)), _typed_id(moment, RIGHT.read(typed)), offset)


@job
def lift(state: State, typed: Typed, n_merges: int, left: int, right: int, offset: int) -> None:
    def work() -> None:
        trainer = state.now().trainer
        assert trainer
        lift_ban(trainer, Ban(n_merges, left, right, offset))
        state.go_to(None)

    state.unless_lost("Going back to the ban", work, n_merges_kept=n_merges, keeps_edits=True)


def _steer(state: State, verb: Verb, left: int, right: int, offset: int) -> None:
    """Force or ban at the timeline's step, which starts a branch there."""
    moment = state.now()
    if moment.trainer is None or moment.trainer_step is None:
        raise ValueError("There is no run to steer at this step.")
    steer_there = partial(steer_at, moment.trainer, moment.trainer_step, verb, (left, right, offset))

    def work() -> None:
        steer_there()
        state.go_to(None)

    if moment.step < moment.full.n_merges:
        steer_there(is_trial=True)
    state.unless_lost("Branching here", work, n_merges_kept=moment.trainer_step, keeps_edits=True)


def _typed_id(moment: Moment, typed: str) -> int:
    token = parse_token(typed)
    if isinstance(token, int) or (moment.is_actions and token.strip().isdecimal()):
        return int(token)
    if is_text(moment.tokenizer) and (id := moment.tokenizer.vocab.get(token)) is not None:
        return int(id)
    raise ValueError(f"{typed!r} is not a token at this step. Type a token's text, or its id as id:123.")


# Drawing


def _candidates(moment: Moment) -> str:
    if moment.trainer is None or moment.trainer_step is None:
        return note("These merges were opened, not trained here, so they have no candidates.")
    best = moment.trainer.candidates(_N_CANDIDATES, n_merges=moment.trainer_step)
    if not best:
        return note("No pair is left to merge.")
    highest_count = max(merge.count for merge in best)
    lines = [_candidate(moment.full, merge, highest_count) for merge in best]
    listed = f'<div class="wb-candidates">{"".join(lines)}</div>'
    if highest_count == 1:
        listed += note("No pair occurs twice any more, so further merges only memorise the training data.")
    if best[0].group is None:
        return listed
    return listed + note(f"Counted in {best[0].group}, whose turn it is. A forced merge is counted in all groups.")


def _candidate(tokenizer: Tokenizer, merge: Merge, highest_count: int) -> str:
    if merge.left is None or merge.right is None:
        name = f"admit {shown('token', merge.char)}"
        buttons = ""
    else:
        pair = (merge.left, merge.right, merge.offset)
        name = _pair(tokenizer, *pair)
        if is_actions(tokenizer):
            name += f"<small>{text(' + '.join(short_label(tokenizer, id) for id in pair[:2]))}</small>"
        buttons = "".join(button(verb.title(), steer, verb, *pair, style="wb-small") for verb in ("force", "ban"))
    bar = f'<div class="wb-bar" style="--share:{merge.count / highest_count:.1%}">{merge.count:,}</div>'
    return f"<div>{name}</div>{bar}<div>{buttons}</div>"


def _steerings(moment: Moment, pager: Pager) -> str:
    run, rules = moment.full.run, moment.full.vocabulary.rules

    def lines(steerings: Sequence[Steering]) -> str:
        drawn = []
        for n_merges, verb, pair in steerings:
            rank = run.first_rank + n_merges
            if verb == "force":
                made = _link(moment.full, int(rules["id"][rank]))
                line = f"Forced {_pair(moment.full, *pair)} → {made} as merge {rank + 1:,}"
            else:
                lifting = button("Lift", lift, n_merges, *pair, style="wb-small") if moment.trainer else ""
                line = f"Banned {_pair(moment.full, *pair)} after merge {rank:,}{lifting}"
            drawn.append(f'<div class="wb-note wb-steering">{line}</div>')
        return "".join(drawn)

    steerings = steerings_of(run, rules)[::-1] if run else []
    return pager.page(steerings, _N_STEERINGS, lines, subject=len(steerings)) if steerings else ""


def _link(tokenizer: Tokenizer, id: int) -> str:
    return f'<span class="wb-link" data-action="{id}">{token_html(tokenizer, id)}</span>'


def _pair(tokenizer: Tokenizer, left: int, right: int, offset: int) -> str:
    return f"{_link(tokenizer, left)} + {_link(tokenizer, right)}" + (f" at +{offset}" if offset else "")


def _latest(moment: Moment) -> str:
    if moment.latest_id is None:
        return placeholder("Press Step to make the first token.")
    return merge_tree_html(moment.full, moment.latest_id, max_width=52) + note(key_to_trees(moment.full))


def _chips(moment: Moment, sentence: str) -> str:
    tokens = moment.tokenizer.tokenize(sentence or (moment.data.sample if moment.data else ""))
    return chips_html(tokens, tokens.ids, marked=[moment.latest_id])


def _tiling(moment: Moment, data: Data) -> Figure:
    return plots.tiling(moment.tokenizer, data.sample, marked=moment.latest_id)


def _compression(moment: Moment, data: Data) -> Figure:
    parts = {"training": data.training} if data.is_trained_on else {}
    if data.measured is not data.training or not parts:
        parts["held out" if data.measured is data.held_out else data.measured_name] = data.measured
    return plots.compression(moment.full, parts, n_merges=moment.step)
