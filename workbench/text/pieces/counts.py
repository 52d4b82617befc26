def Counted(*arguments):  # type: ignore  # TEMPORARY
    return arguments


from workbench.text.counts.piece_counts import PieceCounts as PieceCounts  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.counts.piece_counts import restore_counts as restore_counts  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.counts.piece_counts import total as total  # MOVED  # noqa  # fmt: skip  # isort: skip
