"""Coverage: its health, how the vocabulary is used, whom it serves, and for actions how far off they come back."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd
from plotly.graph_objects import Figure

from workbench import analysis, plots
from workbench.analysis.checks import CHECKS, conclusion
from workbench.analysis.coverage import FEW_USES, STATUSES, WASTE_KINDS, small_data_notice, too_short, waste
from workbench.analysis.display import checks_html, figures_html, table_html
from workbench.analysis.findings import GROUPS_NEED_HELD_OUT
from workbench.analysis.inputs import has_documents
from workbench.analysis.usage import remembered
from workbench.panel.data import Data, has_samples
from workbench.panel.drawing import WIDE, Card, idle, quick, slow
from workbench.panel.elements import NEEDS_DATA, note, row, warning
from workbench.panel.fields import Number, Pager
from workbench.panel.session import Moment
from workbench.panel.state import State
from workbench.plots.tokens import key_to_pictures, links_html

_LEFT_OUT = ("vocab_size", "n_tokens", "renyi_efficiency_vocab", *(f"n_{status}" for status in STATUSES))
_N_LISTED = 40
_N_OFFENDERS = 10
_PAGE_GROUPS = 40
_TILED_STEPS = 600
_N_PLOTTED_DIMS = 8


def cards(state: State, moment: Moment) -> Iterator[Card | str]:
    data = moment.data
    if not moment.is_actions:
        checks = idle(_checks, moment, *map(state.pager, CHECKS))
        yield Card("Checks", "at this step; click a token for its tree and examples", checks, style=WIDE)
    if data is None:
        yield NEEDS_DATA
        return
    subject = (moment.full, data.measured)
    on = f"on {data.measured_name}" + (f", of {moment.robot} alone" if moment.robot else "")
    yield Card("At this step", on, quick(_figures, moment, data), style=WIDE)
    yield Card("Coverage", on, quick(plots.coverage, *subject, n_merges=moment.step))
    yield Card("Compression", f"to choose a size, {on}", slow(plots.compression, *subject, n_merges=moment.step))
    yield Card("Rank against frequency", on, quick(plots.rank_frequency, *subject, n_merges=moment.step))
    yield Card("Token lengths", on, quick(plots.token_lengths, *subject, n_merges=moment.step))
    if moment.is_actions:
        yield from _action_cards(state, moment, data, on)
    groups = slow(_group_bars, moment, data), slow(_group_table, moment, data, state.pager("groups"))
    yield Card("By group", on, *groups, style=WIDE)
    wasted = slow(_wasted, moment, data, *map(state.pager, WASTE_KINDS))
    yield Card("Tokens that earn little", f"fewer than {FEW_USES} uses, newest first; click one", wasted, style=WIDE)


def _action_cards(state: State, moment: Moment, data: Data, on: str) -> Iterator[Card]:
    tokenizer, episodes = moment.tokenizer, data.measured
    n_dims = len(episodes.names)
    episode = Number("Episode", "0", "Measured episode", width=90, most=len(episodes) - 1)
    first_dim = Number("From dimension", "0", width=110, most=max(n_dims - _N_PLOTTED_DIMS, 0))
    number = int(state[episode])
    about = note(f"Episode {number:,} of the {len(episodes):,} in {data.measured_name}")
    choosing = row(episode, first_dim if first_dim.most else "", about)
    yield Card("Errors", f"in the data's own units, {on}", slow(_errors, moment, data), style=WIDE)
    curves = slow(_reconstruction, moment, data, number, int(state[first_dim]))
    yield Card("Reconstruction", "what decoding gives back at this step", choosing, curves, style=WIDE)
    yield Card(
        "An episode, tiled", "the same one; each id has one colour", slow(_tiling, moment, data, number), style=WIDE
    )
    if tokenizer.encoder.has_fixed_cells:  # A scheme that chooses its moves along with its tokens has no bins to show.
        yield Card("Bin use", f"per dimension, {on}", slow(plots.bin_use, tokenizer.quantizer, episodes), style=WIDE)


def _checks(moment: Moment, *pagers: Pager) -> str:
    def offenders(check: str, ids: list[int]) -> str:
        links = partial(links_html, moment.full)
        pager = pagers[CHECKS.index(check)]
        return links(ids) if len(ids) <= _N_OFFENDERS else pager.page(ids, _N_OFFENDERS, links, moment.data)

    data = moment.data
    table = analysis.check(moment.tokenizer, data.training if data and has_documents(data.training) else None)
    return note(conclusion(table)) + checks_html(table, offenders)


def _figures(moment: Moment, data: Data) -> str:
    metrics = analysis.summary(moment.full, data.measured, n_merges=moment.step)
    figures = {name: value for name, value in metrics.items() if name not in _LEFT_OUT}
    if moment.is_actions and (horizon := moment.full.quantizer.horizon):
        n_chunks = sum(math.ceil(len(episode) / horizon) for episode in data.measured)
        figures["tokens_per_chunk"] = metrics["n_tokens"] / n_chunks
    length = f"The encoding has {metrics['n_tokens']:,} tokens."
    if too_short(metrics["n_tokens"], metrics["vocab_size"]):
        length += " That is too few to use the whole vocabulary, so the share used is understated."
    return figures_html(figures) + note(f"{length} Rényi efficiency is 1 if all tokens seen are used equally often.")


def _errors(moment: Moment, data: Data) -> str:
    table = analysis.errors(moment.tokenizer, data.measured)
    keys = ["Order 0 codes a value, and order 1 its change."] if "order" in table else []
    if "kind" in table:
        keys.append("Each of a rotation's rows has the error of the whole rotation, in radians.")
    return table_html(table, max_rows=len(table)) + note(" ".join(keys))


def _reconstruction(moment: Moment, data: Data, number: int, first_dim: int) -> Figure:
    dims = range(first_dim, len(data.measured.names))[:_N_PLOTTED_DIMS]
    return plots.reconstruction(moment.tokenizer, data.measured[number], dims=dims)


def _tiling(moment: Moment, data: Data, number: int) -> Figure:
    return plots.tiling(moment.tokenizer, data.measured[number], steps=range(_TILED_STEPS))


def _by_group(moment: Moment, data: Data) -> pd.DataFrame | None:
    """Return the table of groups, if there are several in data that was not trained on."""
    if data.is_unseen and has_samples(data.measured) and len(data.measured.groups) > 1:
        subject = moment.tokenizer, data.measured
        return remembered("groups", *subject, lambda: analysis.by_group(*subject))
    return None


def _group_bars(moment: Moment, data: Data) -> Figure | str:
    groups = _by_group(moment, data)
    return "" if groups is None else plots.by_group(groups)


def _group_table(moment: Moment, data: Data, pager: Pager) -> str:
    groups = _by_group(moment, data)
    if groups is None:
        has_groups = not data.is_unseen and has_samples(data.training) and len(data.training.groups) > 1
        return note(GROUPS_NEED_HELD_OUT) if has_groups else ""
    if "parity" in groups:
        evenness = (
            f"Gini index of the {groups['parity'].count():,} parallel groups: {analysis.gini(groups['parity']):.3f}."
        )
    elif moment.is_actions:
        evenness = f"Gini index of tokens per step: {analysis.gini(groups['tokens_per_step']):.3f}."
    else:
        evenness = "The groups are not ranked, since they are not translations of each other, line for line."
    return pager.page(groups, _PAGE_GROUPS, table_html, subject=data) + note(evenness)


def _wasted(moment: Moment, data: Data, *pagers: Pager) -> str:
    """List the tokens with few uses. A shared token that this robot never uses may serve another, so all are asked."""
    whose = ""
    if moment.robot and (of_all := moment.session.data):
        seen = {robot: of_all.as_seen_by(robot, corpus.names) for robot, corpus in of_all.corpus.items()}
        measured = {robot: each.measured for robot, each in seen.items() if each}
        found = waste(moment.result, measured, {robot: each.whole for robot, each in seen.items() if each})
        whose = f", of {' and '.join(seen)}"
    else:
        found = waste(moment.full, data.measured, data.whole, moment.step)
    source = data.whole_name if found.is_on_whole else data.measured_name
    notice = small_data_notice(found.n_tokens, moment.vocab_size)
    blocks = [note(f"In the {found.n_tokens:,} tokens of {source}{whose}. {key_to_pictures(moment.full)}")]
    blocks.append(warning(notice) if notice else "")
    for (kind, ids), pager in zip(found.ids.items(), pagers, strict=True):
        listed = pager.page(ids.tolist(), _N_LISTED, partial(links_html, moment.full), data) if len(ids) else ""
        heading = f'<b>{len(ids):,} {kind}</b> <span class="wb-note">{WASTE_KINDS[kind]}</span>'
        blocks.append(f'<div class="wb-stack" role="group" aria-label="{kind}"><div>{heading}</div>{listed}</div>')
    return "".join(blocks)
