"""Rate against distortion: what each way of tokenizing actions costs in tokens and in error."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import workbench
from workbench.actions.episodes import Episodes, as_episodes, episodes_by_name, usual_horizon
from workbench.actions.repeats import find_repeats
from workbench.actions.robot.bounds import ranges_of
from workbench.actions.robot.declaring import Dims, Kinds, Rotations, Thresholds
from workbench.actions.robot.robot import Robot
from workbench.analysis.inputs import Actions
from workbench.schemes import SCHEMES
from workbench.support.arrays import Array
from workbench.support.limits import MAX_DIMENSIONS, MAX_SET_DIMENSIONS
from workbench.support.messages import collecting_warnings, warn
from workbench.support.threads import map_on
from workbench.training import make_trainer

if TYPE_CHECKING:
    from workbench import Quantizer


class Contender(NamedTuple):
    """A curve of the chart."""

    name: str  # in the table's column `scheme`
    title: str
    scheme: str
    is_bounded: bool = True  # whether its setting is a factor on the error bound, or else a scale
    merges: bool = True
    max_dimensions: int = MAX_DIMENSIONS

    def spelled(self, setting: float) -> str:
        return f"{setting:g} × the bound" if self.is_bounded else f"scale {setting:g}"


_ROWS = (
    Contender("set_bpe", SCHEMES["set_bpe"].title, "set_bpe", max_dimensions=MAX_SET_DIMENSIONS),
    Contender("bpe", SCHEMES["bpe"].title, "bpe"),
    Contender("fast", SCHEMES["fast"].title, "fast", is_bounded=False),
    Contender("tube", SCHEMES["tube"].title, "tube"),
    Contender("binning", "plain binning", "bpe", merges=False),
)
CONTENDERS = {contender.name: contender for contender in _ROWS}
_ERROR_FACTORS = (0.5, 1, 2, 4)
_FAST_SCALES = (2.5, 5, 10, 20, 40)
_MAX_FURTHER_SETTINGS = 3
_OVERSHOOT = 1.15  # a further scale aims this far past the bound
_HELD_OUT = 0.2
_MIN_LOG_CHUNKS = 4


class _Point(NamedTuple):
    contender: Contender
    setting: float
    options: Mapping[str, object]  # for `make_trainer`
    may_outgrow: bool = False  # whether the budget comes on top of its atoms, if those alone exceed it


class _Outcome(NamedTuple):
    vocab_size: int
    tokens_per_step: float
    worst_errors: Array  # by dimension
    rms_errors: Array
    n_clipped: int


def rate_distortion(
    training: Actions,
    measured: "Actions | None" = None,
    *,
    vocab_size: int = 2048,
    horizon: int | None = None,
    max_error: ArrayLike | None = None,
    order: int | Sequence[int] | None = None,
    error_factors: Sequence[float] = _ERROR_FACTORS,
    fast_scales: Sequence[float] = _FAST_SCALES,
    executor: Executor | None = None,
    needs_start: bool = True,
    angles: Dims = None,
    rotations: Rotations = None,
    deltas: Dims = None,
    binary: Thresholds = None,
) -> pd.DataFrame:
    """Tokens against error for Set-BPE, flat BPE, tube, plain binning and FAST, on held-out episodes.

    All get the same budget, the same chunks (of a second, by default) and the action before each chunk:
    FAST is relative to it wherever the quantizer is. `setting` is the factor on `max_error`, or FAST's scale.
    Errors include what was clipped. They are shares of each dimension's training range, but `worst_error_bounds` is
    in multiples of `max_error`, and a row is `within_bound` if that is at most 1. `needs_start` and the kinds
    of dimension are as for `Quantizer.fit`. FAST knows no kinds, but its errors are in their distances too.

    Without `measured`, a fifth of the episodes is held out, or the last fifth of a single one. Where the default
    settings leave a curve on one side of the bound, further ones are tried, even if they need a larger vocabulary.
    `attrs["caption"]` says what was measured, and whatever was not on equal terms.

    >>> wave = [np.sin(np.arange(64) / 4).reshape(-1, 1)]
    >>> table = wb.analysis.rate_distortion(wave, wave, vocab_size=200, error_factors=[1], fast_scales=[10])
    >>> table["scheme"].tolist()
    ['set_bpe', 'bpe', 'tube', 'binning', 'fast']
    """
    training = as_episodes(training)
    if horizon is None:
        horizon = usual_horizon(training)
    if measured is None:
        training, measured, measured_on = _held_out(training, horizon)
    else:
        measured = episodes_by_name(training.names, measured)
        measured_on = _described(measured, training)
    kinds = Kinds(angles=angles, rotations=rotations, deltas=deltas, binary=binary)
    fitted = workbench.Quantizer.fit(
        training, max_error=max_error, order=order, horizon=horizon, needs_start=needs_start, **kinds
    )
    contest = _Contest(training, measured, vocab_size, fitted, executor)

    points = []
    extensible = []
    for contender in sorted(CONTENDERS.values(), key=lambda each: not each.is_bounded):  # the bounded ones first
        if len(fitted.names) > contender.max_dimensions:
            contest.left_out[contender.title] = "too many dimensions"
            continue
        settings = error_factors if contender.is_bounded else fast_scales
        points += [_point(contender, setting, fitted) for setting in settings]
        if settings is _ERROR_FACTORS or settings is _FAST_SCALES:
            extensible.append(contender)
    contest.run(points)
    if not contest.rows:
        raise ValueError(f"every setting has more atoms than {vocab_size=}; allow more tokens or more error")
    for _ in range(_MAX_FURTHER_SETTINGS):
        contest.run([point for contender in extensible if (point := contest.towards_bound(contender))])

    left_out = [f"{name} ({reason})" for name, reason in contest.left_out.items()]
    if left_out:
        warn(f"left out: {', '.join(left_out)}")
    table = contest.table()
    table.attrs["left_out"] = left_out
    table.attrs["caption"] = _caption(table, vocab_size, fitted, measured_on)
    return table


def _described(measured: Episodes, training: Episodes) -> str:
    is_copy, overlaps = find_repeats(measured, training)
    if n_repeats := np.count_nonzero(is_copy | overlaps):
        return f"{len(measured):,} episodes, {n_repeats:,} of them seen in training, so it ranks what was memorised"
    return "the held-out episodes"


def _held_out(episodes: Episodes, horizon: int) -> tuple[Episodes, Episodes, str]:
    """(training, measured), and the second in words."""
    if len(episodes) > 1:
        try:
            training, measured = episodes.hold_out(_HELD_OUT)
        except ValueError:
            raise ValueError(
                "these episodes are overlapping chunks or copies of each other, so none can be held out to rank the "
                "schemes on; pass measured= with chunks of other episodes"
            ) from None
        return training, measured, f"{len(measured):,} of the {len(episodes):,} episodes, held out for this chart"
    (log,) = episodes
    if len(log) < _MIN_LOG_CHUNKS * horizon:
        return episodes, episodes, "the training steps, which are too few to split, so it ranks what was memorised"
    n_held = max(round(_HELD_OUT * len(log) / horizon), 1) * horizon
    training, measured = (Episodes([part], episodes.fps, episodes.names) for part in (log[:-n_held], log[-n_held:]))
    return training, measured, f"the last {n_held:,} of the log's {len(log):,} steps, held out for this chart"


class _Contest:
    """The terms that all points share, and the rows so far."""

    def __init__(
        self, training: Episodes, measured: Episodes, vocab_size: int, fitted: "Quantizer", executor: Executor | None
    ) -> None:
        self.rows: list[dict[str, Any]] = []
        self.left_out: dict[str, str] = {}  # by name, the reason
        self._terms = (training, measured, vocab_size, fitted.grid.robot)
        self._fitted = fitted
        self._executor = executor
        self._fps = training.fps
        self._spans = ranges_of(fitted.grid.robot, np.concatenate(training)).extents
        self._spans[self._spans == 0] = 1
        self._given_up: set[Contender] = set()

    def run(self, points: Sequence[_Point]) -> None:
        if not points:
            return
        jobs = [(*self._terms, point) for point in points]
        outcomes = map_on(self._executor, _train_and_measure, jobs, "Training each scheme")
        for point, outcome in zip(points, outcomes, strict=True):
            name = f"{point.contender.title} at {point.contender.spelled(point.setting)}"
            if isinstance(outcome, str):
                self.left_out[name] = outcome
                if point.may_outgrow:
                    self._given_up.add(point.contender)
            else:
                self.left_out.pop(name, None)
                distortion = _distortion(outcome, self._spans, np.array(self._fitted.max_error))
                self.rows.append(_cost(point, outcome, self._fps) | distortion)

    def towards_bound(self, contender: Contender) -> _Point | None:
        """The next point to try, if its curve has yet to cross the bound and may do so."""
        rows = [row for row in self.rows if row["scheme"] == contender.name]
        setting = _next_factor(rows) if contender.is_bounded else _next_scale(rows)
        if setting is None or contender in self._given_up:
            return None
        return _point(contender, setting, self._fitted)._replace(may_outgrow=True)

    def table(self) -> pd.DataFrame:
        """Each curve's rows together, by rising setting."""
        names = sorted(CONTENDERS, key=lambda name: not CONTENDERS[name].is_bounded)
        return pd.DataFrame(sorted(self.rows, key=lambda row: (names.index(row["scheme"]), row["setting"])))


def _next_factor(rows: Sequence[Mapping[str, Any]]) -> float | None:
    """At a factor of 1, only clipping can break the bound."""
    return None if any(row["setting"] == 1 for row in rows) else 1


def _next_scale(rows: Sequence[Mapping[str, Any]]) -> float | None:
    """Unless something is clipped, the error is about inverse to the scale."""
    if not rows:
        return _FAST_SCALES[0]
    coarsest, *_ = by_scale = sorted(rows, key=lambda row: row["setting"])
    finest = by_scale[-1]
    if coarsest["within_bound"] and coarsest["worst_error_bounds"] > 0:
        wanted = coarsest["setting"] * coarsest["worst_error_bounds"] / _OVERSHOOT**2
    elif not any(row["within_bound"] for row in rows) and not _is_stuck(by_scale):
        wanted = finest["setting"] * finest["worst_error_bounds"] * _OVERSHOOT
    else:
        return None
    return float(f"{wanted:.2g}")


def _is_stuck(by_scale: Sequence[Mapping[str, Any]]) -> bool:
    """Whether clipping has kept the last rise in scale from lowering the error."""
    if len(by_scale) < 2 or not by_scale[-1]["n_clipped"]:
        return False
    return bool(by_scale[-1]["worst_error_bounds"] * _OVERSHOOT > by_scale[-2]["worst_error_bounds"])


def _caption(table: pd.DataFrame, budget: int, fitted: "Quantizer", measured_on: str) -> str:
    """How to read a table of `rate_distortion` and its chart, with all that is not on equal terms."""
    sentences = [
        f"Each scheme has {budget:,} tokens and chunks of {fitted.horizon:,} steps, and is measured on {measured_on}.",
        "A point's setting is the multiple of your error bound that it was trained for, or else FAST's scale.",
    ]
    if not fitted.needs_start:
        sentences.append("Chunks stand alone: no scheme is given the action before one.")
    if not fitted.grid.robot.is_plain:
        sentences.append("Errors are in each kind's own distance, also for FAST, which is not told the kinds.")
    if fitted.grid.robot.switches and not table["within_bound"].any():
        sentences.append("A binary dimension's error includes what its threshold drops; its max_error can allow that.")
    if table["n_clipped"].any():
        sentences.append("A hollow point had moves beyond the fitted range, which were clipped.")
    for row in table[table["vocab_size"] > budget].itertuples():
        contender = CONTENDERS[row.scheme]
        name = f"{contender.title} at {contender.spelled(row.setting)}"
        sentences.append(f"The atoms of {name} exceed the budget, so it was given {row.vocab_size:,} tokens.")
    for name, rows in table.groupby("scheme", sort=False):
        if not rows["within_bound"].any():
            reason = ", as moves were clipped" if rows["n_clipped"].any() else ""
            sentences.append(f"No setting brings {CONTENDERS[str(name)].title} within the bound{reason}.")
    return " ".join(sentences)


def _point(contender: Contender, setting: float, fitted: "Quantizer") -> _Point:
    options: dict[str, object] = {"horizon": fitted.horizon}
    if contender.is_bounded:
        is_binary = np.array(fitted.kinds) == "binary"  # its bound costs no token, and says how noisy it may be
        options["max_error"] = np.array(fitted.max_error) * np.where(is_binary, 1, setting)
        options["needs_start"] = fitted.needs_start
        options |= fitted.grid.robot.declared()
        if "order" in SCHEMES[contender.scheme].option_names:
            options["order"] = fitted.order
    else:
        options["scale"] = setting
        options["order"] = [
            int(order > 0 and fitted.needs_start and kind != "delta")
            for order, kind in zip(fitted.order, fitted.kinds, strict=True)
        ]
    return _Point(contender, setting, options)


def _train_and_measure(
    training: Episodes, measured: Episodes, vocab_size: int, robot: Robot, point: _Point
) -> _Outcome | str:
    """Or else the reason why it cannot be trained."""
    try:
        with collecting_warnings():  # the first fit gave them
            trainer = make_trainer(training, point.contender.scheme, planned_vocab_size=vocab_size, **point.options)
    except ValueError as error:
        if not point.may_outgrow:
            raise
        return str(error)  # a setting of our own choosing must not cost the whole table
    if trainer.vocab_size > vocab_size:
        if not point.may_outgrow:
            return "more atoms than the budget"
        vocab_size += trainer.vocab_size
    while point.contender.merges and trainer.vocab_size < vocab_size:
        if trainer.step() is None:  # unlike `train`, it gives no warning when the pairs run out
            break
    tokenizer = trainer.tokenizer()
    usage = tokenizer.encoder.usage(measured)
    _, misses, n_clipped = tokenizer.encoder.round_trip(measured, robot)
    errors = misses.max(axis=0), np.sqrt((misses**2).mean(axis=0))
    return _Outcome(tokenizer.vocab_size, usage.n_tokens / usage.n_steps, *errors, int(n_clipped.sum()))


def _cost(point: _Point, outcome: _Outcome, fps: float | None) -> dict[str, object]:
    row: dict[str, object] = {
        "scheme": point.contender.name,
        "setting": point.setting,
        "vocab_size": outcome.vocab_size,
        "tokens_per_step": outcome.tokens_per_step,
    }
    if fps:
        row["tokens_per_second"] = outcome.tokens_per_step * fps
    return row


def _distortion(outcome: _Outcome, spans: Array, bounds: Array) -> dict[str, object]:
    worst = outcome.worst_errors
    rms_shares = outcome.rms_errors / spans
    return {
        "worst_error_share": (worst / spans).max(),
        "rms_error_share": np.sqrt(np.mean(rms_shares**2)),
        "n_clipped": outcome.n_clipped,
        "within_bound": (worst <= bounds).all(),
        "worst_error_bounds": (worst / bounds).max(),
    }
