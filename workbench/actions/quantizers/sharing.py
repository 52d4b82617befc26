"""Quantizers of several robots, brought to the same atoms."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.quantizers.levels import Quantizer, fit_levels
from workbench.actions.quantizers.saved_form import changed
from workbench.actions.quantizers.survey import survey
from workbench.actions.quantizers.tube import TubeQuantizer
from workbench.actions.robot.declaring import Kinds
from workbench.support.messages import warn


def fit_for_sharing(
    episodes: object,
    *,
    max_error: object = None,
    order: object = None,
    horizon: int | None = None,
    needs_start: bool = True,
    **kinds: Any,
) -> Quantizer:
    """As `Quantizer.fit`, but always with a layout."""
    found = survey(episodes, max_error, cast(Kinds, kinds))
    return fit_levels(Quantizer, found, order, horizon, needs_start, is_shared=True)


def with_shared_columns(quantizers: Mapping[str, Quantizer]) -> dict[str, BaseQuantizer]:
    """Each column gets the levels of the robot that has most below zero, and of the one that has most above."""
    width = max(len(quantizer.bins) for quantizer in quantizers.values())
    zeros = np.zeros(width, np.int64)
    n_from_zero = np.ones(width, np.int64)
    for quantizer in quantizers.values():
        own = slice(len(quantizer.bins))
        zeros[own] = np.maximum(zeros[own], quantizer.grid.zeros)
        n_from_zero[own] = np.maximum(n_from_zero[own], np.subtract(quantizer.bins, quantizer.grid.zeros))
    bins = (zeros + n_from_zero).tolist()
    return {name: in_columns(quantizer, bins, zeros.tolist()) for name, quantizer in quantizers.items()}


def in_columns(quantizer: Quantizer, bins: Sequence[int], zeros: Sequence[int]) -> Quantizer:
    """It loses the levels that its columns lack, with a warning."""
    if len(quantizer.bins) > len(bins):
        raise ValueError(
            f"this robot has {len(quantizer.bins)} dimensions, but the vocabulary has columns for {len(bins)}; "
            "train with it, or use the scheme tube, which serves any width"
        )
    levels = []
    for own, own_zero, n_bins, zero in zip(quantizer.levels, quantizer.grid.zeros, bins, zeros, strict=False):
        levels.append(own[max(own_zero - zero, 0) : own_zero + n_bins - zero])
    cut = [
        name for name, kept, own in zip(quantizer.names, levels, quantizer.levels, strict=True) if len(kept) < len(own)
    ]
    if cut:
        warn(
            f"the shared vocabulary has fewer levels than this robot wants for {', '.join(cut)}, so its largest moves "
            "may not encode; analysis.errors counts those. Train with it, allow more error, or use the scheme tube"
        )
    layout = cast(dict[str, object], quantizer.grid.arguments()["layout"])
    return changed(quantizer, levels=levels, layout=layout | {"columns": {"bins": list(bins), "zeros": list(zeros)}})


def with_shared_alphabet(quantizers: Mapping[str, TubeQuantizer]) -> dict[str, BaseQuantizer]:
    reach = max(quantizer.grid.alphabet.reach for quantizer in quantizers.values())
    return {name: changed(quantizer, reach=reach) for name, quantizer in quantizers.items()}


def fit_newcomer(members: Sequence[BaseQuantizer], episodes: object, settings: Mapping[str, Any]) -> BaseQuantizer:
    """For a robot that a vocabulary was not trained on. By default its chunks are as those of the members."""
    member = members[0]
    arguments = member.grid.arguments()
    if isinstance(member, TubeQuantizer):
        defaults = {"horizon": member.horizon, "needs_start": arguments["needs_start"]}
        return changed(TubeQuantizer.fit(cast(Any, episodes), **{**defaults, **settings}), reach=arguments["reach"])
    defaults = {"horizon": member.horizon, "needs_start": any(each.needs_start for each in members)}
    return in_columns(fit_for_sharing(episodes, **{**defaults, **settings}), member.bins, member.grid.zeros)
