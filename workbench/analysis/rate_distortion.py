"""Rate against distortion: what each way of tokenizing actions costs in tokens and in error."""

from bisect import insort
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench.actions.episodes import Episodes, as_episodes, episodes_by_name, usual_horizon
from workbench.actions.repeats import find_repeats
from workbench.actions.robot.bounds import ranges_of, usual_bound
from workbench.actions.robot.declaring import Dims, Kinds, Rotations, Thresholds
from workbench.analysis.actions import clamping, fit_settings
from workbench.analysis.inputs import Actions, is_actions, is_fast_plus
from workbench.analysis.usage import rates
from workbench.options import MAX_ERROR, SCALE
from workbench.schemes import FAST_PLUS, SCHEMES, schemes_for
from workbench.support.limits import MAX_SET_DIMENSIONS
from workbench.support.messages import InputError, Setting, collecting_warnings, parts_of, warn
from workbench.support.threads import map_on
from workbench.training import make_trainer

if TYPE_CHECKING:
    from workbench.actions.fast_plus.tokenizer import FastPlusTokenizer
    from workbench.actions.levels.quantizer import Quantizer
    from workbench.actions.tokenizer import ActionTokenizer

_ERROR_FACTORS = (0.5, 1, 2, 4)
_FAST_SCALES = (2.5, 5, 10, 20, 40)
_MAX_FURTHER_SETTINGS = 3
_OVERSHOOT = 1.15  # A further scale aims this far past the bound.
_HELD_OUT = 0.2
_MAX_DIMENSIONS = {"set_bpe": MAX_SET_DIMENSIONS}  # the schemes that take fewer than a quantizer does
_MIN_LOG_CHUNKS = 4  # A single episode with fewer chunks than this is not split.

_Row = dict[str, Any]


class Contender(NamedTuple):
    """A way of tokenizing, which is one curve of the chart."""

    title: str
    scheme: str
    is_bounded: bool  # whether its setting is a factor on the error bound, or else a scale
    merges: bool = True

    def spelled(self, setting: float) -> str:
        return f"{setting:g} × the bound" if self.is_bounded else f"scale {setting:g}"

    def title_at(self, setting: float) -> str:
        return f"{self.title} at {self.spelled(setting)}"


CONTENDERS = {
    scheme.name: Contender(scheme.title, scheme.name, is_bounded=MAX_ERROR in scheme.options)
    for scheme in schemes_for("actions")
    if MAX_ERROR in scheme.options or SCALE in scheme.options
} | {"binning": Contender("plain binning", "bpe", is_bounded=True, merges=False)}
"""Each scheme whose error can be set, and binning with no merges, by their value in the table's column `scheme`."""

CURVES = CONTENDERS | {FAST_PLUS.name: Contender(FAST_PLUS.title, FAST_PLUS.name, is_bounded=False)}
"""The contenders, and the baseline, which is not trained."""


def rate_distortion(
    training: Actions,
    measured: Actions | None = None,
    *,
    vocab_size: int = 2048,
    horizon: int | None = None,
    max_error: ArrayLike | None = None,
    order: int | Sequence[int] | None = None,
    error_factors: Sequence[float] = _ERROR_FACTORS,
    fast_scales: Sequence[float] = _FAST_SCALES,
    baseline: "FastPlusTokenizer | ActionTokenizer | None" = None,
    executor: Executor | None = None,
    needs_start: bool = True,
    angles: Dims = None,
    rotations: Rotations = None,
    deltas: Dims = None,
    binary: Thresholds = None,
) -> pd.DataFrame:
    """Measure tokens against error for Set-BPE, flat BPE, tube, plain binning and FAST, on held-out episodes.

    All get the same budget, the same chunks (of a second, by default) and the action before each chunk:
    FAST is relative to it wherever the quantizer is. `setting` is the factor on `max_error`, or FAST's scale.
    Errors include what was clipped. They are shares of each dimension's training range, but `worst_error_bounds` is
    in multiples of `max_error`, and a row is `within_bound` if that is at most 1. `needs_start` and the kinds
    of dimension are as for `Quantizer.fit`. FAST knows no kinds, but its errors are in their distances too.

    Without `measured`, a fifth of the episodes is held out, or the last fifth of a single one. Where the default
    settings leave a curve on one side of the bound, further ones are tried, even if they need a larger vocabulary.
    `attrs["caption"]` says what was measured, what the bound is, and whatever was not on equal terms.

    A `baseline` is an opened FAST+, which adds one point as it is. It is scaled by the quantiles of `training`,
    unless it comes from `for_robot`, in which case its horizon is the default.

    >>> wave = [np.sin(np.arange(64) / 4).reshape(-1, 1)]
    >>> table = wb.analysis.rate_distortion(wave, wave, vocab_size=200, error_factors=[1], fast_scales=[10])
    >>> table["scheme"].tolist()
    ['set_bpe', 'bpe', 'tube', 'binning', 'fast']
    """
    from workbench.actions.levels.quantizer import Quantizer

    training = whole = as_episodes(training)
    if baseline is not None and not is_fast_plus(baseline):
        raise TypeError(f"the baseline must be an opened FAST+, not {baseline!r:.60}")
    if horizon is None:
        horizon = baseline.quantizer.horizon if baseline and is_actions(baseline) else None
    if horizon is None:
        horizon = usual_horizon(training)
    if measured is None:
        training, measured, measured_on = _held_out(training, horizon)
    else:
        measured = episodes_by_name(training.names, measured)
        measured_on = _described(measured, training)
    kinds = Kinds(angles=angles, rotations=rotations, deltas=deltas, binary=binary)
    fitted = Quantizer.fit(
        training, max_error=max_error, order=order, horizon=horizon, needs_start=needs_start, **kinds
    )

    settings = {name: error_factors for name, each in CONTENDERS.items() if each.is_bounded}
    settings |= {name: fast_scales for name, each in CONTENDERS.items() if not each.is_bounded}
    contest = _Contest(training, measured, vocab_size, fitted)
    released = None if baseline is None else as_baseline(baseline, training, horizon)
    rows, left_out = _run(contest, settings, executor)
    if released:
        rows.append({"scheme": FAST_PLUS.name, "setting": released.quantizer.scale, **contest.measure(released)})
    reasons = [(f"{title} (", *parts_of(error), ")") for title, error in left_out.items()]
    if reasons:
        warn("left out: ", *reasons[0], *chain.from_iterable((", ", *reason) for reason in reasons[1:]))
    table = pd.DataFrame(rows)
    table.attrs["left_out"] = ["".join(map(str, reason)) for reason in reasons]
    table.attrs["is_default_bound"] = max_error is None or _has_default_bounds(fitted, whole)
    table.attrs["caption"] = _caption(table, vocab_size, fitted, measured_on)
    if released:
        table.attrs["caption"] += f" {describe_baseline(released)}"
        table.attrs["clamping"] = clamping(released, Episodes([*training, *measured], names=training.names))
    return table


def as_baseline(fast: Any, training: Episodes, horizon: int | None) -> Any:
    """Make FAST+ fit a robot's chunks, by the scaling that it has or else by the one that its authors advise."""
    if not is_actions(fast):
        return fast.for_robot(training, horizon=horizon or usual_horizon(training), scaling="quantiles")
    if horizon not in (None, fast.quantizer.horizon):
        raise InputError(f"this FAST+ takes {fast.quantizer.horizon} steps, not ", Setting("horizon", horizon))
    return fast


def describe_baseline(fast: Any) -> str:
    """Say on what terms one robot's FAST+ is measured."""
    quantizer = fast.quantizer
    return (
        f"FAST+ has its own {fast.vocab_size:,} tokens, and no start. "
        f"It takes chunks of {quantizer.horizon:,} steps, {quantizer.describe_scaling()}."
    )


def _has_default_bounds(fitted: "Quantizer", episodes: Episodes) -> bool:
    """Tell whether the bounds are the episodes' default ones, as are those of a quantizer that was given none."""
    _, extents, sizes = ranges_of(fitted.robot, np.concatenate(episodes))
    return list(fitted.max_error) == list(map(usual_bound, extents, sizes))


def _described(measured: Episodes, training: Episodes) -> str:
    is_copy, overlaps = find_repeats(measured, training)
    if n_repeats := np.count_nonzero(is_copy | overlaps):
        return f"{len(measured):,} episodes, {n_repeats:,} of them seen in training, so it ranks what was memorised"
    return "the held-out episodes"


def _held_out(episodes: Episodes, horizon: int) -> tuple[Episodes, Episodes, str]:
    """Split the episodes into (training, measured), and describe the measured part in words."""
    if len(episodes) > 1:
        try:
            training, measured = episodes.hold_out(_HELD_OUT)
        except ValueError:
            raise InputError(
                "these episodes are overlapping chunks or copies of each other, so none can be held out to rank the "
                "schemes on; pass ",
                Setting("measured", ...),
                " with chunks of other episodes",
            ) from None
        return training, measured, f"{len(measured):,} of the {len(episodes):,} episodes, held out for this chart"
    (log,) = episodes
    if len(log) < _MIN_LOG_CHUNKS * horizon:
        return episodes, episodes, "the training steps, which are too few to split, so it ranks what was memorised"
    n_held = max(round(_HELD_OUT * len(log) / horizon), 1) * horizon
    training, measured = (Episodes([part], episodes.fps, episodes.names) for part in (log[:-n_held], log[-n_held:]))
    return training, measured, f"the last {n_held:,} of the log's {len(log):,} steps, held out for this chart"


class _Contest:
    """The terms on which every point of the chart is trained and measured. An executor's workers are sent a copy."""

    def __init__(self, training: Episodes, measured: Episodes, budget: int, fitted: "Quantizer") -> None:
        self.training = training
        self.measured = measured
        self.budget = budget
        self.fitted = fitted
        extents = ranges_of(fitted.robot, np.concatenate(training)).extents
        self.ranges = np.where(extents == 0, 1, extents)

    def point(self, name: str, setting: float, is_further: bool) -> _Row | ValueError:
        """Train and measure one point. Return its row, or the error for which it is left out.

        A point that `is_further` is of our own choosing. So it must not cost the whole table if it cannot be trained,
        and it gets the budget on top of its atoms if those alone exceed it.
        """
        contender = CONTENDERS[name]
        options = self._options(contender, setting)
        with collecting_warnings():  # The first fit has given these warnings, and the table shows a size that is short.
            try:
                trainer = make_trainer(self.training, contender.scheme, planned_vocab_size=self.budget, **options)
            except ValueError as error:
                if not is_further:
                    raise
                return error
            is_over = trainer.vocab_size > self.budget
            if is_over and not is_further:
                return ValueError("more atoms than the budget")
            if contender.merges:
                trainer.train(self.budget + trainer.vocab_size if is_over else self.budget)
        return {"scheme": name, "setting": setting, **self.measure(trainer.tokenizer())}

    def _options(self, contender: Contender, setting: float) -> dict[str, Any]:
        kinds = np.array(self.fitted.kinds)
        options = fit_settings(self.fitted)
        if contender.is_bounded:  # A binary bound costs no token, and only allows for noise, so it takes no factor.
            options["max_error"] = np.where(kinds == "binary", 1, setting) * self.fitted.max_error
        else:
            is_relative = (np.array(self.fitted.order) > 0) & (kinds != "delta") & self.fitted.needs_start
            options |= {"scale": setting, "order": is_relative.astype(int).tolist()}
        return {name: value for name, value in options.items() if name in SCHEMES[contender.scheme].option_names}

    def measure(self, tokenizer: "ActionTokenizer") -> _Row:
        usage = tokenizer.encoder.usage(self.measured)
        _, distances, n_clipped = tokenizer.encoder.round_trip(self.measured, self.fitted.robot)
        worst = distances.max(axis=0)
        rms = np.sqrt((distances**2).mean(axis=0))
        return {
            "vocab_size": tokenizer.vocab_size,
            **rates(usage.n_tokens, usage.n_atoms, usage.n_steps, self.training),
            "worst_error_share": (worst / self.ranges).max(),
            "rms_error_share": np.sqrt(np.mean((rms / self.ranges) ** 2)),
            "n_clipped": int(n_clipped.sum()),
            "within_bound": (worst <= self.fitted.max_error).all(),
            "worst_error_bounds": (worst / self.fitted.max_error).max(),
        }


def _run(
    contest: _Contest, settings: Mapping[str, Sequence[float]], executor: Executor | None
) -> tuple[list[_Row], dict[str, ValueError]]:
    """Return the rows, curve by curve and by rising setting, and by title the error of each point that is left out."""
    n_dims = len(contest.fitted.names)
    curves: dict[str, list[_Row]] = {name: [] for name in settings if n_dims <= _MAX_DIMENSIONS.get(name, n_dims)}
    left_out = {CONTENDERS[name].title: ValueError("too many dimensions") for name in settings if name not in curves}

    def add(points: Sequence[tuple[str, float]], *, is_further: bool) -> list[str]:
        """Add the points to their curves, and name the curves of those that could be trained."""
        outcomes = map_on(executor, contest.point, [(*point, is_further) for point in points], "Training each scheme")
        trained = []
        for (name, setting), outcome in zip(points, outcomes, strict=True):
            title = CONTENDERS[name].title_at(setting)
            if isinstance(outcome, ValueError):
                left_out[title] = outcome
            else:
                left_out.pop(title, None)
                insort(curves[name], outcome, key=itemgetter("setting"))
                trained.append(name)
        return trained

    if not add([(name, setting) for name in curves for setting in settings[name]], is_further=False):
        budget = Setting("vocab_size", contest.budget)
        raise InputError("every setting has more atoms than ", budget, "; allow more tokens or more error")
    extended = [name for name in curves if settings[name] is _ERROR_FACTORS or settings[name] is _FAST_SCALES]
    for _ in range(_MAX_FURTHER_SETTINGS):
        further = [(name, setting) for name in extended if (setting := _towards_bound(CONTENDERS[name], curves[name]))]
        extended = add(further, is_further=True)
    return list(chain.from_iterable(curves.values())), left_out


def _towards_bound(contender: Contender, curve: Sequence[_Row]) -> float | None:
    """Return the next setting to try, if a curve has yet to cross the bound and may do so.

    At a factor of 1, only clipping can break the bound. FAST's error is about inverse to its scale, unless it clips.
    """
    if contender.is_bounded:
        return None if any(row["setting"] == 1 for row in curve) else 1
    if not curve:
        return _FAST_SCALES[0]
    coarsest, finest = curve[0], curve[-1]
    if coarsest["within_bound"] and coarsest["worst_error_bounds"] > 0:
        wanted = coarsest["setting"] * coarsest["worst_error_bounds"] / _OVERSHOOT**2
    elif not any(row["within_bound"] for row in curve) and not _is_stuck(curve):
        wanted = finest["setting"] * finest["worst_error_bounds"] * _OVERSHOOT
    else:
        return None
    return float(f"{wanted:.2g}")


def _is_stuck(curve: Sequence[_Row]) -> bool:
    """Tell whether clipping has kept the last rise in scale from lowering the error."""
    if len(curve) < 2 or not curve[-1]["n_clipped"]:
        return False
    return bool(curve[-1]["worst_error_bounds"] * _OVERSHOOT > curve[-2]["worst_error_bounds"])


def _about_bound(fitted: "Quantizer", is_default: bool) -> str:
    least, greatest = min(fitted.max_error), max(fitted.max_error)
    size = f"{least:g}" if least == greatest else f"from {least:g} to {greatest:g}, by dimension"
    if is_default:
        return f"The error bound is the default, 0.5% of each dimension's range in training: {size}."
    return f"The error bound is the one that was given: {size}."


def _caption(table: pd.DataFrame, budget: int, fitted: "Quantizer", measured_on: str) -> str:
    """Say how to read the table and its chart, with all that is not on equal terms."""
    sentences = [
        f"Each scheme has {budget:,} tokens and chunks of {fitted.horizon:,} steps, and is measured on {measured_on}.",
        _about_bound(fitted, table.attrs["is_default_bound"]),
        "A point's setting is the multiple of that bound that it was trained for. FAST takes no bound, but a scale.",
    ]
    if not fitted.needs_start:
        sentences.append("Chunks stand alone: no scheme is given the action before one.")
    if set(fitted.kinds) != {"value"}:
        sentences.append("Errors are in each kind's own distance, also for FAST, which is not told the kinds.")
    if "binary" in fitted.kinds and not table["within_bound"].any():
        sentences.append("A binary dimension's error includes what its threshold drops; its max_error can allow that.")
    if table["n_clipped"].any():
        sentences.append("A hollow point had moves beyond the fitted range, which were clipped.")
    table = table[table["scheme"] != FAST_PLUS.name]
    for row in table[table["vocab_size"] > budget].itertuples():
        title = CONTENDERS[row.scheme].title_at(row.setting)
        sentences.append(f"The atoms of {title} exceed the budget, so it was given {row.vocab_size:,} tokens.")
    for name, rows in table.groupby("scheme", sort=False):
        if not rows["within_bound"].any():
            reason = ", as moves were clipped" if rows["n_clipped"].any() else ""
            sentences.append(f"No setting brings {CONTENDERS[str(name)].title} within the bound{reason}.")
    return " ".join(sentences)
