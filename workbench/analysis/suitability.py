"""Whether a tokenizer suits a corpus that it may not have been trained on."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from workbench.actions.checks import checked_names, positions_of
from workbench.actions.episodes import Episodes, as_episodes, episodes_by_name
from workbench.analysis.actions import clamping, errors
from workbench.analysis.inputs import Corpus, by_robot, domain_of, has_documents, has_episodes, is_actions, is_text
from workbench.analysis.usage import measure, remembered
from workbench.core.tokenizer import Tokenizer
from workbench.files.column_names import listed, plain
from workbench.support.messages import Part, warn

if TYPE_CHECKING:
    from workbench.actions.tokenizer import ActionTokenizer

_SLACK = 1.001  # This allows for rounding.
_N_NAMED = 4
_MAX_CLIPPED_SHARE = 0.05  # of the steps of one dimension; a robot's own unseen episodes stay far below it
_MAX_ERROR_SHARE = 0.25  # of the recording's standard deviation; the schemes' defaults give a few hundredths


def check_can_read(tokenizer: Tokenizer, corpus: Corpus) -> None:
    """Raise ValueError unless the corpus is of the tokenizer's kind and width. Warn if its dimensions are others."""
    for _, own, part in by_robot(tokenizer, corpus):
        if cause := _why_unreadable(own, part):
            raise ValueError(f"the tokenizer cannot read this corpus: {cause}")
        if is_actions(own) and has_episodes(part) and _are_others(own.quantizer.names, part.names):
            theirs, its = listed(part.names), listed(own.quantizer.names)
            warn(f"the recording's dimensions, {theirs}, are taken by position as the tokenizer's, {its}")


def why_incomparable(tokenizer: Tokenizer, corpus: Corpus) -> str | None:
    """Say in a clause why a tokenizer's tokens on a corpus cannot be held against another's, or return None.

    It may not read the corpus at all, or be another robot's. Or it may clip or round away so much that its tokens
    are not of this recording, and then they are few.
    """
    try:
        members = by_robot(tokenizer, corpus)
    except ValueError as error:
        return str(error)
    for robot, own, part in members:
        if cause := _why_unreadable(own, part) or _why_foreign(own, part):
            return f"for “{robot}”, {cause}" if robot else cause
    return None


def warn_of_misses(tokenizer: Tokenizer, corpus: Corpus, *remedy: Part, whose: str = "this corpus") -> None:
    """Warn if any actions of the corpus come back further off than their bound. `remedy` is for clipped ones.

    FAST+ has no bound, but is warned of where it clamps.
    """
    if not is_actions(tokenizer) or not has_episodes(corpus):
        return
    if loss := clamping(tokenizer, corpus):
        warn(f"On {whose}, {loss}")
    if tokenizer.quantizer.bounds is None:
        return
    table = errors(tokenizer, corpus)
    table["times"] = table["worst_error"] / table["max_error"]
    missed = table[table["times"] > _SLACK].sort_values("times", ascending=False)
    if missed.empty:
        return
    worst = [f"{row.dimension!r} by {row.worst_error:.3g} ({row.times:.3g} times)" for row in missed.itertuples()]
    problem = f"The error bound does not hold on {whose}: it misses {_first_few(worst)}. "
    if n_clipped := table["n_clipped"].sum():
        warn(problem, f"{n_clipped:,} values lie beyond what the quantizer was fitted to, and are clipped. ", *remedy)
    else:
        warn(problem, "The recording does not keep to the kinds that were declared for those dimensions.")


def _why_unreadable(tokenizer: Tokenizer, corpus: Corpus) -> str | None:
    if is_text(tokenizer) and any(map(has_episodes, corpus.values() if isinstance(corpus, Mapping) else [corpus])):
        return "it reads text, not actions"
    if is_actions(tokenizer) and domain_of(corpus) == "text":
        return "it reads actions, not text"
    if is_actions(tokenizer) and isinstance(corpus, Mapping):
        return "it reads one robot, not several"
    own, theirs = (tokenizer.quantizer.names, as_episodes(corpus).names) if is_actions(tokenizer) else ((), [])
    if len(own) != len(theirs):
        return f"it reads {len(own)} dimensions, and the recording has {len(theirs)}; its own are {listed(own)}"
    try:
        positions_of(own, theirs, "the recording")
        if domain_of(corpus) == "text" and not has_documents(corpus):
            measure(tokenizer, corpus)  # Counts suit only a tokenizer that cuts text as they were cut.
    except ValueError as error:
        return str(error)
    return None


def _why_foreign(tokenizer: Tokenizer, corpus: Corpus) -> str | None:
    """Say how a tokenizer that reads a recording shows itself to be another robot's."""
    if not is_actions(tokenizer):
        return None
    episodes, names = as_episodes(corpus), tokenizer.quantizer.names
    if _are_others(names, episodes.names):
        return f"it reads other dimensions: {_first_few(names)}"
    return remembered("other range", tokenizer, episodes, lambda: _why_out_of_range(tokenizer, episodes))


def _why_out_of_range(tokenizer: "ActionTokenizer", episodes: Episodes) -> str | None:
    """A quantizer for smaller motions clips these, and one for larger motions rounds them away."""
    names = tokenizer.quantizer.names
    table = errors(tokenizer, episodes)
    frames = np.concatenate(list(episodes_by_name(names, episodes)))
    shares = table["n_clipped"] / len(frames)
    if shares.max() > _MAX_CLIPPED_SHARE:
        return f"it was fitted to another range, and clips {shares.max():.0%} of {names[shares.argmax()]}"
    is_value = tokenizer.quantizer.robot.is_value  # The errors of other kinds are not in the frames' own measure.
    error = np.linalg.norm(table["rms_error"][is_value])
    spread = np.linalg.norm(frames.std(axis=0)[is_value])
    if np.ptp(frames[:, is_value], axis=0).any() and error > _MAX_ERROR_SHARE * spread:
        return f"it is too coarse for this recording, with an RMS error of {error / spread:.0%} of its spread"
    return None


def _are_others(own: Sequence[str], theirs: Sequence[str]) -> bool:
    """Tell whether two robots that are equally wide both name their dimensions, and differently."""
    unnamed = checked_names(None, len(own))
    return unnamed not in (list(own), list(theirs)) and sorted(map(plain, own)) != sorted(map(plain, theirs))


def _first_few(items: Sequence[str]) -> str:
    rest = f" and {len(items) - _N_NAMED} more" if len(items) > _N_NAMED else ""
    return ", ".join(items[:_N_NAMED]) + rest
