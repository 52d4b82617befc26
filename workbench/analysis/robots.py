"""A vocabulary that several robots share is measured robot by robot, on a mapping of their recordings."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from workbench.actions.episodes import Episodes
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.analysis.domains import is_shared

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
