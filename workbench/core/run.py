"""The record of how a tokenizer was trained: enough to resume or replay the run."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from workbench.support.checks import MAX_VOCAB_SIZE, whole_number


class Ban(NamedTuple):
    """A pair that was banned when `n_merges` steps had been taken."""

    n_merges: int
    left: int
    right: int
    offset: int


@dataclass(frozen=True)
class Run:
    """A run made the last `n_merges` rules of its tokenizer; any before them belong to its base."""

    settings: dict[str, Any]
    fingerprint: str
    n_merges: int
    forced: tuple[int, ...]  # steps, from 0
    bans: tuple[Ban, ...]

    def truncate(self, n_merges: int) -> "Run":
        forced = tuple(step for step in self.forced if step < n_merges)
        bans = tuple(ban for ban in self.bans if ban.n_merges <= n_merges)
        return replace(self, n_merges=n_merges, forced=forced, bans=bans)

    @classmethod
    def from_dict(cls, saved: dict[str, Any] | None, n_rules: int) -> "Run | None":
        if saved is None:
            return None
        n_merges = whole_number("run.n_merges", saved["n_merges"], 0, n_rules)
        forced = tuple(whole_number("a forced step", step, 0, n_merges - 1) for step in saved["forced"])
        bans = [[whole_number("a ban's entry", x, 0, MAX_VOCAB_SIZE) for x in ban] for ban in saved["bans"]]
        return cls(dict(saved["settings"]), str(saved["fingerprint"]), n_merges, forced, tuple(map(Ban._make, bans)))
