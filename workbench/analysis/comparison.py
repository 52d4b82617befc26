"""Several tokenizers, trained and judged on equal terms."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from workbench.actions.episodes import as_episodes
from workbench.actions.quantizers.levels import Quantizer
from workbench.analysis.metrics import summary
from workbench.analysis.motion import errors
from workbench.core.tokenizer import Tokenizer
from workbench.schemes import SETTINGS, make_trainer
from workbench.support.checks import MAX_SET_DIMENSIONS, one_of
from workbench.support.threads import map_on
from workbench.support.warnings import warn

SCHEME_NAMES = {"set_bpe": "Set-BPE", "bpe": "flat BPE", "fast": "FAST", "binning": "plain binning"}


def _train(corpus: Any, vocab_size: int, settings: Mapping[str, Any]) -> Any:
    settings = dict(settings)
    vocab_size = settings.pop("vocab_size", vocab_size)
    return make_trainer(corpus, planned_vocab_size=vocab_size, **settings).train(vocab_size).tokenizer()


def sweep(
    corpus: Any,
    grid: Mapping[str, Sequence[Any]],
    *,
    vocab_size: int,
    executor: Executor | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Train a tokenizer for each combination in `grid`, such as `{"split": ["gpt2", "o200k"]}`, and name it.

    The grid may vary any setting of `make_trainer`, `scheme` and `vocab_size` included. `settings` are for all.
    Where schemes vary, each takes the settings that it has.
    """
    if any(isinstance(values, str) or not len(values) for values in grid.values()):
        raise ValueError(f"each entry of the grid must be a list of values: {grid!r:.200}")
    elsewhere = {name for scheme in grid.get("scheme", ()) for name in SETTINGS[one_of("scheme", scheme, SETTINGS)]}
    jobs = {}
    for values in product(*grid.values()):
        chosen = dict(zip(grid, values, strict=True))
        foreign = elsewhere.difference(SETTINGS.get(chosen.get("scheme", ""), ()))
        name = ", ".join(f"{key}={value}" for key, value in chosen.items() if key not in foreign) or "trained"
        jobs[name] = (
            corpus,
            vocab_size,
            {key: value for key, value in (settings | chosen).items() if key not in foreign},
        )
    return dict(zip(jobs, map_on(executor, _train, list(jobs.values()), "Training each setting"), strict=True))


def compare(tokenizers: Mapping[str, Tokenizer], corpus: Any) -> pd.DataFrame:
    """The `summary` of each named tokenizer on the same corpus."""
    return pd.DataFrame(
        {"name": name, "scheme": each.scheme, **summary(each, corpus)} for name, each in tokenizers.items()
    )


def overlap(tokenizers: Mapping[str, Tokenizer]) -> pd.DataFrame:
    """The share of each row's tokens that each column has too, special tokens aside."""
    sets = [set(map(each._identity, np.flatnonzero(each._lengths).tolist())) for each in tokenizers.values()]
    shares = [[len(own & other) / len(own) for other in sets] for own in sets]
    return pd.DataFrame(shares, index=list(tokenizers), columns=list(tokenizers))


def _measure(training: Any, measured: Any, vocab_size: int, scheme: str, settings: dict[str, Any]) -> Any:
    """Tokens per step and the table of errors, or None if the atoms alone exceed the budget."""
    trainer = make_trainer(
        training, "bpe" if scheme == "binning" else scheme, planned_vocab_size=vocab_size, **settings
    )
    if trainer.vocab_size > vocab_size:
        return None
    while scheme != "binning" and trainer.vocab_size < vocab_size and trainer.step():
        pass
    tokenizer = trainer.tokenizer()
    usage = tokenizer._usage(measured)
    return tokenizer.vocab_size, usage.n_tokens / usage.n_steps, errors(tokenizer.quantizer, measured)


def rate_distortion(
    training: Any,
    measured: Any,
    *,
    vocab_size: int = 2048,
    horizon: int | None = None,
    max_error: Any = None,
    order: Any = None,
    error_factors: Sequence[float] = (0.5, 1, 2, 4),
    fast_scales: Sequence[float] = (2.5, 5, 10, 20, 40),
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Tokens against error for Set-BPE, flat BPE, plain binning and FAST, on held-out episodes.

    All get the same budget, the same chunks (of a second, by default) and the action before each chunk:
    FAST is relative to it wherever the quantizer is. `setting` is the factor on `max_error`, or FAST's scale.
    Errors are shares of each dimension's training range, and include what was clipped. `within_bound` is
    whether every dimension stayed within `max_error` itself.
    """
    training, measured = as_episodes(training), as_episodes(measured)
    horizon = training._usual_horizon if horizon is None else horizon
    fitted = Quantizer.fit(training, max_error=max_error, order=order, horizon=horizon)
    bounds, spans = np.array(fitted.max_error), np.ptp(np.concatenate(training), axis=0)
    spans[spans == 0] = 1
    points: list[tuple[str, float, dict[str, Any]]] = [
        (scheme, factor, {"max_error": bounds * factor, "order": fitted.order})
        for scheme in ("set_bpe", "bpe", "binning")[len(bounds) > MAX_SET_DIMENSIONS :]
        for factor in error_factors
    ]
    points += [
        ("fast", scale, {"scale": scale, "order": [min(each, 1) for each in fitted.order]}) for scale in fast_scales
    ]
    jobs = [(training, measured, vocab_size, scheme, {**own, "horizon": horizon}) for scheme, _, own in points]
    rows, left_out = [], ["Set-BPE (too many dimensions)"] * (len(bounds) > MAX_SET_DIMENSIONS)
    for (scheme, setting, _), result in zip(
        points, map_on(executor, _measure, jobs, "Training each scheme"), strict=True
    ):
        if result is None:
            left_out.append(f"{SCHEME_NAMES[scheme]} at {setting:g} (more atoms than the budget)")
            continue
        size, per_step, table = result
        rows.append(
            {"scheme": scheme, "setting": setting, "vocab_size": size, "tokens_per_step": per_step}
            | ({"tokens_per_second": per_step * training.fps} if training.fps else {})
            | {"worst_error_share": (table["worst_error"] / spans).max()}
            | {"rms_error_share": np.sqrt(np.mean((table["rms_error"] / spans) ** 2))}
            | {"n_clipped": table["n_clipped"].sum(), "within_bound": (table["worst_error"] <= bounds).all()}
        )
    if not rows:
        raise ValueError(f"every setting has more atoms than {vocab_size=}; allow more tokens or more error")
    if left_out:
        warn(f"left out: {', '.join(left_out)}")
    table = pd.DataFrame(rows)
    table.attrs["left_out"] = left_out
    return table
