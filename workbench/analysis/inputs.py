"""What a tokenizer or a corpus says that it holds, in a form that a type checker follows."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeGuard, TypeVar, cast

from numpy.typing import ArrayLike

from workbench.actions.episodes import Episodes
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array

if TYPE_CHECKING:
    from workbench import ActionTokenizer, Episodes, PieceCounts, SharedTokenizer, TextCorpus
    from workbench.text.tokenizer import TextTokenizer

Actions: TypeAlias = "Episodes | Iterable[ArrayLike]"
Corpus: TypeAlias = "TextCorpus | PieceCounts | Episodes | Iterable[str] | Iterable[ArrayLike] | Mapping[str, Actions]"
Sample: TypeAlias = "str | bytes | ArrayLike"


def is_text(tokenizer: Tokenizer) -> "TypeGuard[TextTokenizer]":
    return tokenizer.domain == "text"


def is_actions(tokenizer: Tokenizer) -> "TypeGuard[ActionTokenizer]":
    """A serializer alone is neither: it takes cells."""
    return tokenizer.domain == "actions"


def is_shared(tokenizer: object) -> "TypeGuard[SharedTokenizer]":
    return domain_of(tokenizer) == "robots"


def stands_for_actions(tokenizer: Tokenizer) -> "TypeGuard[ActionTokenizer | SharedTokenizer]":
    """Of one robot or of several."""
    return is_actions(tokenizer) or is_shared(tokenizer)


def domain_of(corpus: object) -> str | None:
    """None for plain data, such as a list, or a table with a column of that name."""
    domain = getattr(corpus, "domain", None)
    return domain if isinstance(domain, str) else None


def has_documents(corpus: object) -> "TypeGuard[TextCorpus]":
    """Piece counts are text too, but have none."""
    return domain_of(corpus) == "text" and getattr(corpus, "contents", None) is not None


def has_episodes(corpus: object) -> "TypeGuard[Episodes]":
    return domain_of(corpus) == "actions"


if TYPE_CHECKING:
    from workbench import ActionTokenizer, SharedTokenizer

OfActions: TypeAlias = "ActionTokenizer | SharedTokenizer"


class Member(NamedTuple):
    name: str
    tokenizer: "ActionTokenizer"
    episodes: Episodes


def members(shared: "SharedTokenizer", recordings: object) -> list[Member]:
    """Those that the recordings name."""
    from workbench.actions.sharing import as_recordings  # which loads kernels that text has no use for

    return [Member(name, shared.for_robot(name), episodes) for name, episodes in as_recordings(recordings).items()]


def refuse_shared(tokenizer: object) -> None:
    """For what takes one episode, which is some robot's."""
    if is_shared(tokenizer):
        raise ValueError(f"an episode is one robot's, so pass for_robot(name), with one of {tokenizer.robots}")


def can_decode(tokenizer: "ActionTokenizer", id: int) -> bool:
    """A shared token may have cells that this robot lacks."""
    lowest, highest = tokenizer.quantizer.grid.usable_cells()
    _, columns, values = tokenizer.serializer.token_cells(id).T
    return bool(((lowest[columns] <= values) & (values <= highest[columns])).all())


def fps_of(corpus: object) -> float | None:
    """Of several robots, the one that all have."""
    if not isinstance(corpus, Mapping):
        return getattr(corpus, "fps", None)
    found = {fps_of(episodes) for episodes in corpus.values()}
    return found.pop() if len(found) == 1 else None


def terms_of(quantizer: BaseQuantizer) -> dict[str, Any]:
    """The keywords that fit another scheme to the same task: its chunks, start, kinds, and any bounds and orders."""
    grid = quantizer.grid
    terms = {"horizon": grid.horizon, "needs_start": grid.needs_start, **grid.robot.declared()}
    if grid.bounds is not None:
        terms["max_error"] = grid.bounds
        if "order" in grid.settings_by_dimension():
            terms["order"] = grid.order
    return terms


Whole = TypeVar("Whole")


def held_out_parts(corpus: Whole, share: float) -> tuple[Whole, Whole | None]:
    """(training, held-out), or (corpus, None) for a share of 0 or a corpus that is too small to split.

    Several robots are split one by one, and one that has a single episode is in both parts.
    """
    if not share:
        return corpus, None
    if has_documents(corpus):
        for by_group in (True, False):  # of a few documents, either split may happen to hold out none
            texts = corpus.hold_out(share, by_group=by_group)
            if all(part.preview(1) for part in texts):
                return cast(tuple[Whole, Whole], texts)
    elif has_episodes(corpus) and len(corpus) > 1:
        return cast(tuple[Whole, Whole], corpus.hold_out(share))
    elif isinstance(corpus, Mapping):
        parts = {name: held_out_parts(episodes, share) for name, episodes in corpus.items()}
        if any(held is not None for _, held in parts.values()):
            training = {name: kept for name, (kept, _) in parts.items()}
            held_out = {name: kept if held is None else held for name, (kept, held) in parts.items()}
            return cast(tuple[Whole, Whole], (training, held_out))
    return corpus, None


def held_out_share(training: Corpus, held_out: Corpus) -> float:
    """Of the bytes or of the time steps, as the split turned out."""
    sizes = []
    for part in (training, held_out):
        sizes.append(part.summary()["bytes"] if has_documents(part) else sum(map(len, cast(Iterable[Array], part))))
    return sizes[1] / sum(sizes)
