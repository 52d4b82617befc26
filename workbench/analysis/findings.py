"""What the numbers say, in sentences."""

from typing import Any

import pandas as pd

from workbench.actions.tokenizer import ActionTokenizer
from workbench.analysis.comparison import SCHEME_NAMES
from workbench.analysis.display import title_of
from workbench.analysis.groups import gini
from workbench.analysis.metrics import compression, summary
from workbench.core.tokenizer import Tokenizer

_FLAT_GAIN = 0.05  # gains have flattened when doubling the merges saves less than this share of the tokens


def findings(
    tokenizer: Tokenizer,
    corpus: Any,
    *,
    groups: pd.DataFrame | None = None,
    rates: pd.DataFrame | None = None,
    comparison: pd.DataFrame | None = None,
) -> list[str]:
    """Sentences on a tokenizer's compression of a corpus, where its gains flatten, and its wasted tokens.

    Give the table of `by_group`, `rate_distortion` or `compare` to have that one summed up too.
    """
    metrics = summary(tokenizer, corpus)
    rate = _rate_name(metrics)
    sentences = [_ranking(comparison)] if comparison is not None and len(comparison) > 1 else []
    subject = "the chosen tokenizer" if sentences else "the tokenizer"
    sentences.append(f"With {metrics['vocab_size']:,} tokens, {subject} gives {_figure(metrics[rate], rate)}.")
    if isinstance(tokenizer, ActionTokenizer):
        n_clipped = metrics["n_clipped"]
        clipped = (
            f"{n_clipped:,} cells were beyond the fitted range, and clipped" if n_clipped else "nothing was clipped"
        )
        errors = f"{metrics['worst_error']:.3g} and the RMS error {metrics['rms_error']:.3g}, in the data's own units"
        sentences.append(f"The worst error is {errors}; {clipped}.")
    if metrics.get("unknown"):
        sentences.append(f"{metrics['unknown']:.2%} of the tokens are unknown characters, whose text is lost.")
    if rates is not None:
        left_out = rates.attrs.get("left_out", ())
        sentences.append(_cheapest(rates) + f" Not tried: {', '.join(left_out)}." * bool(left_out))
    sentences += [_flattening(compression(tokenizer, corpus))] if tokenizer.n_merges else []
    sentences += [] if groups is None or len(groups) < 2 else [_worst_served(groups)]
    return [*sentences, _waste(metrics)]


def _rate_name(columns: Any) -> str:
    return next(name for name in ("bytes_per_token", "tokens_per_second", "tokens_per_step") if name in columns)


def _figure(value: float, rate: str) -> str:
    return f"{value:,.2f} {title_of(rate).lower()}"


def _flattening(curve: pd.DataFrame) -> str:
    steps, sizes, totals = (curve[name].to_numpy() for name in ("n_merges", "vocab_size", "n_tokens"))
    halves = steps.searchsorted(steps // 2, "right") - 1
    gains = 1 - totals / totals[halves]
    if gains[-1] >= _FLAT_GAIN:
        return (
            f"Gains have not flattened: growing from {sizes[halves[-1]]:,} to {sizes[-1]:,} tokens "
            f"still shortened the encoding by {gains[-1]:.1%}."
        )
    knee = halves[min(max((gains >= _FLAT_GAIN).nonzero()[0], default=-1) + 1, len(steps) - 1)]
    return (
        f"Gains flatten at about {sizes[knee]:,} tokens: from there on, doubling the merges shortens the "
        f"encoding by less than {_FLAT_GAIN:.0%}. The remaining {sizes[-1] - sizes[knee]:,} tokens together "
        f"shorten it by {1 - totals[-1] / totals[knee]:.1%}."
    )


def _worst_served(groups: pd.DataFrame) -> str:
    worst, best, rate = groups.iloc[0], groups.iloc[-1], _rate_name(groups)
    opening = f"The worst-served group is “{worst['group']}”"
    if "parity" in groups:
        return (
            f"{opening}: it needs {worst['parity'] / best['parity']:.2f} times the tokens of “{best['group']}” for "
            f"as many lines, which are taken to be parallel. "
            f"The Gini index over the {len(groups)} groups is {gini(groups['parity']):.3f}."
        )
    return f"{opening}, at {_figure(worst[rate], rate)}; “{best['group']}” has {best[rate]:,.2f}."


def _waste(metrics: dict[str, Any]) -> str:
    unused, intermediate, unreachable = (metrics[f"n_{status}"] for status in ("unused", "intermediate", "unreachable"))
    caveat = f" The data is only {metrics['n_tokens']:,} tokens long, too short to use them all."
    is_small = metrics["n_tokens"] < 10 * metrics["vocab_size"]
    share = (unused + intermediate + unreachable) / metrics["vocab_size"]
    return (
        f"{share:.1%} of the vocabulary earns little on this data: "
        f"{unused:,} tokens are never formed, {intermediate:,} are almost always merged further, "
        f"and {unreachable:,} are unreachable.{caveat * is_small}"
    )


def _cheapest(rates: pd.DataFrame) -> str:
    rate, within = _rate_name(rates), rates[rates["within_bound"]]
    if within.empty:
        return (
            "No scheme stayed within the error bound in every dimension: the held-out episodes have moves beyond "
            "the fitted range. Fit on more episodes."
        )
    best = within.sort_values(rate, kind="stable").drop_duplicates("scheme")
    first, *others = (f"{SCHEME_NAMES[row['scheme']]} ({_figure(row[rate], rate)})" for _, row in best.iterrows())
    never = [SCHEME_NAMES[scheme] for scheme in rates["scheme"].unique() if scheme not in set(within["scheme"])]
    return (
        f"On equal chunks, the cheapest scheme within the error bound is {first}"
        + f", ahead of {', '.join(others)}" * bool(others)
        + f"; no setting tried of {' or '.join(never)} stays within it" * bool(never)
        + "."
    )


def _ranking(comparison: pd.DataFrame) -> str:
    ranked = comparison.sort_values("n_tokens", kind="stable")
    best, worst = ranked.iloc[0], ranked.iloc[-1]
    caveat = " Their errors differ, so weigh those too." * ("rms_error" in ranked and ranked["rms_error"].nunique() > 1)
    if "unknown" in ranked and ranked["unknown"].max() > 0:
        caveat += " Longest match loses the characters that it does not know, which flatters it."
    return (
        f"Of {len(ranked)} tokenizers, “{best['name']}” gives the shortest encoding, "
        f"{1 - best['n_tokens'] / worst['n_tokens']:.1%} shorter than the longest, that of “{worst['name']}”.{caveat}"
    )
