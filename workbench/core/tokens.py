"""The tokens of one sample."""

from collections.abc import Iterable

import workbench
from workbench.support.chips import chips_html

Span = tuple[int, int]


class Tokens(list[str]):
    """The tokens of one sample, as text. Shows as coloured chips in a notebook.

    `ids` are their ids. For text, `byte_offsets` and `offsets` give each token's (start, stop) in
    UTF-8 bytes and in characters; the tokens that share a character each span all of it.

    >>> tokens = wb.ByteTokenizer().tokenize("hé")
    >>> tokens.ids, tokens.offsets
    ([104, 195, 169], [(0, 1), (1, 2), (1, 2)])
    """

    def __init__(
        self, labels: Iterable[str], ids: Iterable[int], byte_offsets: Iterable[Span] = (), offsets: Iterable[Span] = ()
    ) -> None:
        super().__init__(labels)
        self.ids = list(ids)
        self.byte_offsets = list(byte_offsets)
        self.offsets = list(offsets)

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return workbench.unpickle, ("Tokens", list(self), self.ids, self.byte_offsets, self.offsets)

    def _repr_html_(self) -> str:
        return chips_html(self, self.ids, with_ids=True)
