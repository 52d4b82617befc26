"""What the numbers say, in sentences."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from workbench.analysis.actions import clamping, errors, errors_in_bounds
from workbench.analysis.bigrams import BITS_SCREEN
from workbench.analysis.coverage import FEW_USES, Waste, small_data_notice, waste
from workbench.analysis.display import title_of
from workbench.analysis.groups import gini
from workbench.analysis.inputs import Corpus, by_robot, has_episodes, is_actions, is_shared
from workbench.analysis.metrics import compression, summary
from workbench.analysis.rate_distortion import CURVES
from workbench.analysis.suitability import why_incomparable
from workbench.analysis.usage import before_superwords, headline_rate, measure
from workbench.core.tokenizer import Tokenizer
from workbench.schemes import FAST_PLUS
from workbench.support.checks import reusable

_FLAT_GAIN = 0.05  # Gains have flattened when doubling the merges saves less than this share of the tokens.
_LEAST_GROWTH = 0.001  # Less would be written as 0.0%.
_LEAST_MEASURED_TOKENS = 2000
_LEAST_MEASURED_EPISODES = 3
_PRICES = {  # the columns of `compare` that a short encoding may be bought with
    "vocab_size": "a vocabulary of {:,.0f}",
    "dearest_over_cheapest": "its dearest language at {:.2f} times its cheapest",
    "worst_error": "a worst error of {:.3g}",
    "unknown": "{:.2%} of its tokens for characters that it loses",
}

GROUPS_NEED_HELD_OUT = (
    "The groups are not compared, since nothing was held out: "
    "on the data that it was trained on, a vocabulary shows what it memorised, and not what a group costs."
)

TOKENS_DO_NOT_DECIDE = (
    "Tokens alone do not choose a scheme: what a policy does with them decides. Start with Set-BPE, which lets the "
    "robot move while tokens arrive. If your pipeline applies no masks, take tube, whose streams stay whole without."
)


class Caution(str):
    """A finding that limits what the others mean. A report puts it first."""


def findings(
    tokenizer: Tokenizer,
    corpus: Corpus,
    *,
    groups: pd.DataFrame | None = None,
    rates: pd.DataFrame | None = None,
    comparison: pd.DataFrame | None = None,
    whole: "Corpus | None" = None,
    sharing: pd.DataFrame | None = None,
    chunks: pd.DataFrame | None = None,
) -> list[str]:
    """Say in sentences how a tokenizer compresses a corpus, where its gains flatten, and which tokens it wastes.

    Give the table of `by_group`, `rate_distortion`, `compare`, `sharing_costs` or `chunk_costs` to have it summed up.
    If `corpus` is a held-out part, give the `whole`, on which the use of each token is judged if the part is small.
    The last sentences say so if the data is too small to mean much, or if `whole` is `corpus` itself.
    Then nothing was held out, and groups are not ranked, since a vocabulary memorises a small one.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(259).tokenizer()
    >>> wb.analysis.findings(tokenizer, ["low low"])[0]
    'With 259 tokens, the tokenizer gives 3.50 bytes per token.'
    """
    corpus, whole = (reusable(corpus),) * 2 if whole is corpus else (reusable(corpus), reusable(whole))
    metrics = summary(tokenizer, corpus)
    sentences = []
    subject = "the tokenizer"
    if comparison is not None and len(comparison) > 1:
        sentences += verdict(comparison)
        subject = "the chosen tokenizer"
    sentences.append(f"With {metrics['vocab_size']:,} tokens, {subject} gives {_rate_in_words(metrics)}.")
    if is_actions(tokenizer):
        sentences.append(_on_errors(metrics, errors(tokenizer, corpus)))
        if loss := clamping(tokenizer, corpus if whole is None else whole):
            sentences.append(Caution(loss))
    if is_shared(tokenizer):
        sentences += [_on_robot(*robot) for robot in by_robot(tokenizer, corpus)]
    if chunks is not None:
        sentences += [sentence for row in chunks.to_dict("records") for sentence in _on_chunks(row)]
    if sharing is not None:
        sentences.append(_on_sharing(sharing))
    if metrics.get("unknown"):
        sentences.append(f"{metrics['unknown']:.2%} of the tokens are unknown characters, whose text is lost.")
    if rates is not None:
        left_out = rates.attrs.get("left_out")
        sentences.append(_on_schemes(rates) + (f" Not tried: {', '.join(left_out)}." if left_out else ""))
        sentences += _on_baseline(rates)
        if TOKENS_DO_NOT_DECIDE not in sentences:  # A comparison of schemes has said so already.
            sentences.append(TOKENS_DO_NOT_DECIDE)
    if tokenizer.n_merges:
        sentences.append(_on_flattening(compression(tokenizer, corpus), _last_turn(tokenizer)))
    if groups is not None and len(groups) > 1 and not is_shared(tokenizer):  # Robots differ in more than service.
        on_groups = _on_parity if "parity" in groups else _on_groups
        sentences.append(GROUPS_NEED_HELD_OUT if whole is corpus else on_groups(groups))
    sentences += _on_variants(tokenizer, corpus)
    found = waste(tokenizer, corpus, whole)
    sentences.append(_on_waste(found, metrics["vocab_size"]))
    if cause := why_incomparable(tokenizer, corpus):
        sentences.append(Caution(f"These figures cannot be held against another tokenizer's: {cause}."))
    return sentences + [Caution(each) for each in _cautions(metrics, found, corpus, whole)]


def _rate_in_words(row: Mapping[str, float]) -> str:
    """Spell the headline rate of a summary or of a table's row, with its unit."""
    rate = headline_rate(row)
    return f"{row[rate]:,.2f} {title_of(rate).lower()}"


def verdict(comparison: pd.DataFrame) -> list[str]:
    """Sum up a table of `compare`: the shortest encoding and its price, and then a sentence for each other row."""
    causes = comparison.get("incomparable", pd.Series(index=comparison.index, dtype=object)).dropna()
    unranked = [f"“{comparison['name'][row]}” is not ranked: {cause}." for row, cause in causes.items()]
    if len(causes) == len(comparison):
        return unranked
    ranked = comparison.drop(causes.index).sort_values("n_tokens", kind="stable")
    shortest, *others = ranked.to_dict("records")
    if not others:
        return [
            f"“{shortest['name']}” gives {_rate_in_words(shortest)}; there is no other to rank it against.",
            *unranked,
        ]
    prices = [column for column in _PRICES if column in ranked and ranked[column].nunique() > 1]

    def paid(row: Mapping[str, Any]) -> str:
        parts = [_PRICES[column].format(row[column]) for column in prices if pd.notna(row[column])]
        return f", with {' and '.join(parts)}" if parts else ""

    is_tied = others[0]["n_tokens"] == shortest["n_tokens"]
    wins = "ties for" if is_tied else "gives"
    sentences = [f"Of {len(ranked)} tokenizers, “{shortest['name']}” {wins} the shortest encoding{paid(shortest)}."]
    for row in others:
        n_more = row["n_tokens"] - shortest["n_tokens"]
        growth = n_more / shortest["n_tokens"]
        more = f"{growth:.1%} more" if growth >= _LEAST_GROWTH else f"under {_LEAST_GROWTH:.1%} more"
        sentences.append(f"“{row['name']}” needs {more if n_more else 'just as many'} tokens{paid(row)}.")
    sentences += unranked
    if "bits_per_byte" in ranked:
        lowest = ranked.loc[ranked["bits_per_byte"].idxmin()]
        sentences.append(
            f"“{lowest['name']}” has the fewest bits per byte, {lowest['bits_per_byte']:.3f}. {BITS_SCREEN}"
        )
    is_of_schemes = "tokens_per_step" in ranked and "scheme" in ranked and ranked["scheme"].nunique() > 1
    return sentences + [TOKENS_DO_NOT_DECIDE] * is_of_schemes


def _on_errors(metrics: Mapping[str, float], by_dimension: pd.DataFrame) -> str:
    units = "each by its kind's own distance" if "kind" in by_dimension else "in the data's own units"
    return (
        f"The worst error is {metrics['worst_error']:.3g} and the RMS error {metrics['rms_error']:.3g}, "
        f"{units}; {_on_clipping(by_dimension)}."
    )


def _on_robot(name: str, tokenizer: Any, episodes: Corpus) -> str:
    by_dimension = errors(tokenizer, episodes)
    cost = f"{_rate_in_words(summary(tokenizer, episodes))} for its {len(by_dimension)} dimensions"
    return f"“{name}” takes {cost}; {_on_clipping(by_dimension)}."


def _on_clipping(by_dimension: pd.DataFrame) -> str:
    n_clipped = by_dimension["n_clipped"].sum()
    if not n_clipped:
        return "nothing was clipped"
    clipping = f"{n_clipped:,} cells were beyond the fitted range, and clipped"
    if "max_error" in by_dimension:
        worst = errors_in_bounds(by_dimension)["worst_error_bounds"]
        clipping += f", so the error reaches {worst:,.3g} times its bound"
    return clipping


def _on_chunks(row: Mapping[str, Any]) -> Iterator[str]:
    whose = f" of “{row['robot']}”" if "robot" in row else ""
    start = "without a start, as a processor gets it"
    if row["needs_start"]:
        start = "given the action before it, which openpi and LeRobot do not pass"
    yield (
        f"A chunk of {row['n_steps']:,} steps{whose} takes {row['mean_tokens']:,.1f} tokens on average, {start}. "
        f"Its first step is known after {row['first_step_tokens']:,.1f} of them."
    )
    longest = f"The longest of {row['n_chunks']:,} chunks{whose} takes {row['longest_tokens']:,} tokens"
    if row["n_over_budget"]:
        yield Caution(
            f"{longest}, and {row['n_over_budget']:,} of them exceed the budget of {row['token_budget']:,}, where a "
            "policy would cut them. Raise its limit, or take a shorter horizon, a wider bound or a larger vocabulary."
        )
    else:
        yield f"{longest}, within the budget of {row['token_budget']:,}."


def _on_sharing(table: pd.DataFrame) -> str:
    changes = [f"“{row.robot}” {row.growth:+.1%}" for row in table.itertuples()]
    return f"Against a vocabulary of its own, sharing changes each robot's tokens: {', '.join(changes)}."


def _on_schemes(rates: pd.DataFrame) -> str:
    within = rates[rates["within_bound"]]
    if within.empty:
        sentence = "No scheme stayed within the error bound in every dimension"
        if rates["n_clipped"].any():
            sentence += ": the held-out episodes have moves beyond the fitted range. Fit on more episodes"
        return sentence + "."
    rate = headline_rate(rates)
    costs = within.groupby("scheme", sort=False)[rate].min().to_dict()
    never_within = [CURVES[name].title for name in rates["scheme"].unique() if name not in (*costs, FAST_PLUS.name)]
    listed = ", ".join(f"{CURVES[name].title} {cost:,.2f}" for name, cost in costs.items())
    sentence = f"On equal chunks and within the error bound, the {title_of(rate).lower()} are: {listed}"
    if never_within:
        sentence += f"; no setting tried of {' or '.join(never_within)} stays within it"
    return sentence + "."


def _on_baseline(rates: pd.DataFrame) -> Iterator[str]:
    for row in rates[rates["scheme"] == FAST_PLUS.name].to_dict("records"):
        yield (
            f"FAST+ takes {_rate_in_words(row)} on those chunks, with a worst error of "
            f"{row['worst_error_share']:.1%} of a range, which is {row['worst_error_bounds']:,.3g} times the bound."
        )
    if loss := rates.attrs.get("clamping"):
        yield Caution(loss)


def _last_turn(tokenizer: Tokenizer) -> int:
    """Count the merges before the run last changed its phase, or return 0 if it never did."""
    lengths = [phase.n_merges for phase in tokenizer.run.phases if phase.n_merges] if tokenizer.run else []
    return tokenizer.n_merges - lengths[-1] if len(lengths) > 1 else 0


def _on_flattening(curve: pd.DataFrame, turn: int) -> str:
    """Judge the curve from the `turn` on. It drops there, which is the new phase's work and not that of the size."""
    steps, sizes, totals = curve[curve["n_merges"] >= turn][["n_merges", "vocab_size", "n_tokens"]].to_numpy().T
    halves = steps.searchsorted((turn + steps) // 2, "right") - 1  # by row, the row that has half its phase's merges
    gains = 1 - totals / totals[halves]
    is_steep = gains * (steps / np.maximum(steps - turn, 1)) >= _FLAT_GAIN  # at that pace, over half of all merges
    if is_steep[-1]:
        return (
            f"Gains have not flattened: growing from {sizes[halves[-1]]:,} to {sizes[-1]:,} tokens "
            f"still shortened the encoding by {gains[-1]:.1%}."
        )
    knee = halves[max(np.flatnonzero(is_steep), default=-1) + 1]
    meaning = f": from there on, doubling the merges shortens the encoding by less than {_FLAT_GAIN:.0%}"
    if turn:
        meaning = f", if the run's last phase begins at {sizes[0]:,} as it does here"
    return (
        f"Gains flatten at about {sizes[knee]:,} tokens{meaning}. The remaining {sizes[-1] - sizes[knee]:,} tokens "
        f"together shorten {'the encoding' if turn else 'it'} by {1 - totals[-1] / totals[knee]:.1%}."
    )


def _on_groups(groups: pd.DataFrame) -> str:
    rate = headline_rate(groups)
    if rate == "bytes_per_token":
        return (
            f"The {len(groups):,} groups are not ranked, since they are not translations of each other, line for line: "
            "bytes per token depend on the script and the subject as much as on the tokenizer."
        )
    dearest = groups.iloc[0]
    cheapest = groups.iloc[-1]
    return (
        f"The group that takes most is “{dearest['group']}”, at {_rate_in_words(dearest)}; "
        f"“{cheapest['group']}” has {cheapest[rate]:,.2f}."
    )


def _on_parity(groups: pd.DataFrame) -> str:
    ranked = groups.dropna(subset="parity")
    worst = ranked.iloc[0]
    best = ranked.iloc[-1]
    sentence = (
        f"The worst-served group is “{worst['group']}”: it needs {worst['parity'] / best['parity']:.2f} times the "
        f"tokens of “{best['group']}” for the same lines. "
        f"The Gini index over the {len(ranked)} parallel groups is {gini(ranked['parity']):.3f}."
    )
    if len(ranked) < len(groups):
        sentence += f" The other {len(groups) - len(ranked):,} say something else, and are not ranked."
    return sentence


def _on_variants(tokenizer: Tokenizer, corpus: Corpus) -> Iterator[str]:
    """Say what superwords and balance did, in a run that had them."""
    if narrow := before_superwords(tokenizer):
        counts = measure(tokenizer, corpus).usage.counts
        is_later = tokenizer.vocabulary.ranks >= narrow.n_merges
        yield (
            f"From {narrow.vocab_size:,} tokens on, tokens may span words. The {is_later.sum():,} that were learned "
            f"since make up {counts[is_later].sum() / counts.sum():.1%} of the encoding."
        )
    run = tokenizer.run
    if run and (served := Counter(run.groups[number] for number in run.served if number >= 0)):
        group, n_steps = served.most_common(1)[0]
        yield (
            f"Each step served the group that was worst off. “{group}” had the most: {n_steps:,} of {served.total():,}."
        )


def _on_waste(found: Waste, vocab_size: float) -> str:
    counts = {kind: len(ids) for kind, ids in found.ids.items()}
    n_merged = sum(counts.values()) - counts["atoms"]
    return (
        f"{n_merged / vocab_size:.1%} of the vocabulary earns little on "
        f"{'the whole corpus' if found.is_on_whole else 'this data'}, with fewer than {FEW_USES} uses each: "
        f"{counts['rare']:,} tokens are rare, {counts['intermediate']:,} are almost always merged further, "
        f"{counts['unused']:,} are never formed, and {counts['unreachable']:,} are unreachable. Atoms are not counted."
    )


def _cautions(metrics: Mapping[str, float], found: Waste, corpus: Corpus, whole: "Corpus | None") -> Iterator[str]:
    n_tokens = metrics["n_tokens"]
    if notice := small_data_notice(found.n_tokens, metrics["vocab_size"]):
        yield f"Too little data for these figures to mean much. {notice}"
    if whole is corpus:
        yield "Nothing was held out, so every figure is of the training data, and new data will compress less well."
    elif whole is not None and n_tokens < _LEAST_MEASURED_TOKENS:
        yield f"The held-out part is only {n_tokens:,} tokens long, so its figures are rough."
    elif whole is not None and has_episodes(corpus) and len(corpus) < _LEAST_MEASURED_EPISODES:
        yield f"Only {len(corpus)} of the episodes could be measured, so the figures are rough."
    if isinstance(corpus, Mapping) and isinstance(whole, Mapping) and whole is not corpus:
        yield from _cautions_by_robot(corpus, whole)


def _cautions_by_robot(measured: Mapping[str, Any], whole: Mapping[str, Any]) -> Iterator[str]:
    for name, episodes in measured.items():
        if episodes is whole.get(name):
            yield f"Nothing of “{name}” was held out, so its figures are of the training data."
        elif len(episodes) < _LEAST_MEASURED_EPISODES:
            yield f"Only {len(episodes)} of the episodes of “{name}” could be measured, so its figures are rough."
