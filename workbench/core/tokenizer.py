"""What every tokenizer offers, so that trees, coverage and reports are written once."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import workbench
from workbench.core.run import Run
from workbench.core.saved_form import FORMAT_VERSION, SavedForm, lay_out
from workbench.core.tokenizer_folder import Saved, identity_of, write_tokenizer
from workbench.core.vocabulary import Encoder, Vocabulary
from workbench.support.chips import chips_html
from workbench.support.memory import collector_paused

Domain = Literal["text", "actions", "cells", "robots", "universal"]
"""What a tokenizer encodes. A serializer alone takes cells, and a vocabulary of several robots a mapping.

FAST+ is universal: it encodes nothing until it is given a robot.
"""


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


class Tokenizer(ABC):
    """An alphabet of atoms and an ordered list of merges. Immutable, picklable and thread-safe.

    Every tokenizer is one, so use it in annotations and with `isinstance`. Its `domain`, `vocabulary`,
    `encoder` and `run` serve this library's upper layers, and are not public.

    >>> isinstance(wb.ByteTokenizer(), wb.Tokenizer)
    True
    """

    domain: ClassVar[Domain]
    scheme: str
    vocabulary: Vocabulary
    encoder: Encoder
    run: Run | None

    @property
    def vocab_size(self) -> int:
        """How many rows an embedding needs: one more than the highest id, plus any negative ids."""
        return self.vocabulary.size

    @property
    def n_merges(self) -> int:
        """The number of rules, admitted characters included."""
        return len(self.vocabulary.rules)

    @property
    def export_formats(self) -> tuple[str, ...]:
        """The formats in which `export` can write this tokenizer."""
        return ()

    def check_format(self, format: str) -> None:
        """Raise ValueError, with the reason, unless `export` can write this format."""
        raise self._unfit(format)

    @abstractmethod
    def token_label(self, id: int) -> str:
        """A token as a person would read it."""

    @abstractmethod
    def tokenize(self, sample: Any, /) -> Tokens:
        """The tokens of one sample, as labels with their ids."""

    def truncate(self, n_merges: int) -> Self:
        """The tokenizer that has only the first `n_merges` merges.

        >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(259).tokenizer()
        >>> tokenizer.truncate(1).tokenize("low")
        ['lo', 'w']
        """
        n_merges = self.vocabulary.step_number(n_merges)
        if n_merges == self.n_merges:
            return self
        if self.run is None or n_merges < self.run.first_rank:
            return self._truncated(n_merges, None)
        return self._truncated(n_merges, self.run.truncate(n_merges - self.run.first_rank))

    def save_pretrained(self, directory: str | os.PathLike[str]) -> Path:
        """Write `bpe.json` and `workbench.json`, both or neither, and return the path of the first.

        >>> wb.ByteTokenizer().save_pretrained("tokenizer").name
        'bpe.json'
        >>> wb.load_tokenizer("tokenizer").vocab_size
        260
        """
        return write_tokenizer(Path(directory), *saved_files(self))

    def export(self, directory: str | os.PathLike[str], format: str) -> Path:
        """Write the files of another library, and return the path of the main one.

        `export_formats` lists the choices. A serializer alone has none, as it lacks its quantizer.

        >>> wb.BPESerializer(bins=[2], lookahead=4).export_formats
        ()
        """
        raise self._unfit(format)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.scheme}, {self.vocab_size:,} tokens, {self.n_merges:,} merges>"

    def __reduce__(self) -> tuple[object, ...]:
        return workbench.unpickle, ("tokenizer", *self._saved_form())

    def _unfit(self, format: str) -> ValueError:
        return ValueError(f"{format!r} cannot hold this {self.scheme} {type(self).__name__}; use save_pretrained")

    @abstractmethod
    def _truncated(self, n_merges: int, run: Run | None) -> Self: ...

    @abstractmethod
    def _describe(self) -> SavedForm:
        """Return the contents of `bpe.json`, and this scheme's part of `workbench.json`, as plain data."""

    def _describe_run(self, run: Run) -> dict[str, Any]:
        return run.to_json()

    def _identity(self, saved: SavedForm) -> str:
        """Return what the manifest of a folder knows this tokenizer by."""
        return identity_of(saved)

    def _saved_form(self) -> SavedForm:
        merges, own_details = self._describe()
        details = {
            "scheme": self.scheme,
            **own_details,
            "format_version": FORMAT_VERSION,
            "run": self._describe_run(self.run) if self.run else None,
            "counts": self.vocabulary.rules["count"].tolist(),
        }
        return SavedForm(merges, details)


def saved_files(tokenizer: Tokenizer) -> Saved:
    """Return the contents of a tokenizer's two files, and its identity."""
    with collector_paused():
        contents, saved = lay_out(tokenizer._saved_form())  # noqa: SLF001
        return contents, tokenizer._identity(saved)  # noqa: SLF001
