"""Whether a tokenizer suits a corpus that it may not have been trained on."""

from workbench import analysis
from workbench.actions.checks import positions_of
from workbench.analysis.inputs import Corpus, has_documents, has_episodes, is_actions
from workbench.core.tokenizer import Tokenizer
from workbench.files.column_names import listed
from workbench.support.messages import warn

_SLACK = 1.001  # This allows for rounding.
_N_NAMED = 4


def check_can_read(tokenizer: Tokenizer, corpus: Corpus) -> None:
    """Raise unless the corpus is of its kind and width. Warn if the dimensions have other names."""
    if is_actions(tokenizer) != has_episodes(corpus):
        reads, holds = ("actions", "text") if is_actions(tokenizer) else ("text", "actions")
        raise ValueError(f"This tokenizer reads {reads}, and that corpus holds {holds}. To train on it, press Load.")
    if is_actions(tokenizer) and has_episodes(corpus):
        _check_dimensions(list(tokenizer.quantizer.names), corpus.names)
    elif not has_documents(corpus):
        analysis.summary(tokenizer, corpus)  # counts suit only a tokenizer that cuts text as they were cut


def warn_of_misses(tokenizer: Tokenizer, corpus: Corpus, remedy: str, whose: str = "this corpus") -> None:
    """Warn if any actions of the corpus come back further off than their bound."""
    if not is_actions(tokenizer) or not has_episodes(corpus):
        return
    errors = analysis.errors(tokenizer.quantizer, corpus)
    if "max_error" not in errors:
        return
    missed = errors[errors["worst_error"] > _SLACK * errors["max_error"]]
    if missed.empty:
        return
    missed = missed.assign(times=missed["worst_error"] / missed["max_error"]).sort_values("times", ascending=False)
    worst = [f"{row.dimension!r} by {row.worst_error:.3g} ({row.times:.3g} times)" for row in missed.itertuples()]
    rest = f" and {len(worst) - _N_NAMED} more" if len(worst) > _N_NAMED else ""
    cause = "The recording does not keep to the kinds that were declared for those dimensions."
    if n_clipped := errors["n_clipped"].sum():
        cause = f"{n_clipped:,} values lie beyond what the quantizer was fitted to, and are clipped. {remedy}"
    warn(f"The error bound does not hold on {whose}: it misses {', '.join(worst[:_N_NAMED])}{rest}. {cause}")


def _check_dimensions(own: list[str], theirs: list[str]) -> None:
    if len(own) != len(theirs):
        raise ValueError(
            f"This tokenizer reads {len(own)} dimensions, and that recording has {len(theirs)}. "
            "Tick the same columns, or press Load to train on it."
        )
    unnamed = [f"d{dim}" for dim in range(len(own))]
    is_matched = own == theirs or positions_of(own, theirs, "That recording") is not None
    if not is_matched and unnamed not in (own, theirs):
        warn(f"The recording's dimensions, {listed(theirs)}, are taken by position as the tokenizer's, {listed(own)}.")
