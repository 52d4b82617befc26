"""A quantizer and a serializer as one: floats to ids and back."""

import os
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.cells import first_atoms
from workbench.actions.checks import as_array, by_name
from workbench.actions.codecs.cell_codec import CellCodec
from workbench.actions.codecs.tube_codec import TubeCodec
from workbench.actions.encoder import EpisodeEncoder
from workbench.actions.episodes import Episodes, episodes_by_name
from workbench.actions.formats import ACTIONCODEC2, PROCESSOR, actioncodec2, processor_folder
from workbench.actions.grammar.logits import ChunkLogitsProcessor
from workbench.actions.quantizers.base import BaseQuantizer, report_misfits
from workbench.actions.quantizers.habits import Habits
from workbench.actions.quantizers.levels import Quantizer
from workbench.actions.serializer import Ids, Serializer, saved_form
from workbench.actions.serializers.decoding import Decoder, stacked
from workbench.actions.vocabulary import ActionVocabulary
from workbench.core.run import Run
from workbench.core.saved_form import SavedForm
from workbench.core.tokenizer import Tokenizer, Tokens
from workbench.files.finding import expanded
from workbench.support.arrays import Array
from workbench.support.checks import id_list, one_of, whole_number
from workbench.support.limits import MAX_HORIZON
from workbench.support.messages import ConfigError, warn

Starts = Sequence[Sequence[float]] | Sequence[Array] | Array | None
"""One action for each chunk."""

_CODECS = {"tube": TubeCodec}  # by scheme, where it is not `CellCodec`
_MAX_NAMED_STREAMS = 5


class ActionTokenizer(Tokenizer):
    """Chunks of actions `[steps, dimensions]` to ids and back: its `quantizer`, and then its `serializer`.

    `start` is the action before a chunk, or its first. Decoding needs the same one as encoding. One that
    was fitted with `needs_start=False` ignores it, except as the place to hold when nothing of a stream decodes.
    A DataFrame, a Series and `Episodes` are matched to the quantizer's `names`, whose order decoded actions have.
    `export_options` has those that its folder was exported with, if it was opened from a processor's.
    Most are made by `make_trainer(episodes).train(vocab_size).tokenizer()`.

    >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
    >>> wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]]))
    <ActionTokenizer: bpe, 4 tokens, 1 merges>
    """

    domain = "actions"
    vocabulary: ActionVocabulary
    encoder: EpisodeEncoder

    def __init__(self, quantizer: BaseQuantizer, serializer: Serializer) -> None:
        if not isinstance(quantizer, BaseQuantizer) or not isinstance(serializer, Serializer):
            raise TypeError("expected a quantizer and a serializer, such as trainer.tokenizer() returns")
        if quantizer.bins != serializer.bins:
            raise ConfigError(f"the quantizer has the bins {quantizer.bins}, but the serializer {serializer.bins}")
        self.scheme = quantizer.grid.scheme_with(serializer.scheme, serializer.vocabulary.is_flat)
        self.quantizer = quantizer
        self.serializer = serializer
        self.vocabulary = ActionVocabulary(serializer.vocabulary, quantizer.grid)
        self._codec = _CODECS.get(self.scheme, CellCodec)(quantizer, serializer)
        self.encoder = EpisodeEncoder(self.vocabulary, self._codec)
        self.run = serializer.run
        self.export_options: dict[str, str] = {}

    @property
    def export_formats(self) -> tuple[str, ...]:
        """The formats in which `export` can write this tokenizer."""
        names = [ACTIONCODEC2.name] if actioncodec2.can_hold(self.quantizer, self.serializer) else []
        if not self.quantizer.needs_start:
            names.append(PROCESSOR.name)
        return tuple(names)

    def encode(self, chunk: ArrayLike, start: ArrayLike | None = None, *, on_overflow: str = "raise") -> list[int]:
        """The ids of one chunk. What lies beyond the fitted range raises, unless `on_overflow` is "clip".

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
        >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]]))
        >>> tokenizer.encode([[6.0], [7.0], [7.2]], start=[5.0])
        [3, 1]
        """
        return self._encode([chunk], [self.quantizer.grid.checked_start(start)], on_overflow)[0]

    def decode(self, ids: Ids, start: ArrayLike | None = None, *, horizon: int | None = None) -> Array:
        """The actions. Given a `horizon`, any other length is refused; without, any but the fitted one is warned of.

        In the scheme tube that is refused too, since a stream that was cut would put its moves in other dimensions.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
        >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]]))
        >>> tokenizer.decode([3, 1], start=[5.0]).tolist()
        [[6.0], [7.0], [7.0]]
        """
        actions = self._codec.decode(ids, self.quantizer.grid.checked_start(start))
        self._check_length("the stream", len(actions), horizon)
        return actions

    def encode_batch(
        self, chunks: Iterable[ArrayLike], start: Starts = None, *, on_overflow: str = "raise"
    ) -> list[list[int]]:
        """The ids of each chunk. `start` has one action per chunk.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
        >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]]))
        >>> tokenizer.encode_batch([[[1.0], [2.0]], [[5.0], [4.0]]], start=[[0.0], [5.0]])
        [[3], [1, 0]]
        """
        if isinstance(chunks, Episodes):
            chunks = episodes_by_name(self.quantizer.names, chunks)
        chunks = list(as_array(chunks) if hasattr(chunks, "detach") else chunks)
        return self._encode(chunks, self._starts(start, len(chunks)), on_overflow)

    def decode_batch(
        self, streams: Iterable[Ids], start: Starts = None, horizon: int | None = None, on_invalid: str = "raise"
    ) -> Array | list[Array]:
        """One array `[streams, steps, dimensions]`, or a list of arrays if the streams differ in their steps.

        `horizon` is as for `decode`. With `on_invalid="hold"`, a stream that is not one whole chunk gives what
        decodes of it and then holds still, with a warning. So does one with a jump that no mask allows. A dimension
        of which nothing decodes holds at `start`, and raises for want of one; in the scheme tube, any broken stream
        needs one. Deltas hold at zero, and all else at its last value, so a velocity must be declared in `deltas`.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
        >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]]))
        >>> tokenizer.decode_batch([[3], [1, 0]], start=[[0.0], [5.0]]).tolist()
        [[[1.0], [2.0]], [[5.0], [4.0]]]
        """
        streams = list(streams)
        starts = self._starts(start, len(streams))
        if one_of("on_invalid", on_invalid, ("raise", "hold")) == "hold":
            return self._decode_holding(streams, starts, start is not None, self._n_steps(horizon))
        chunks = self._codec.decode_batch(streams, starts)
        lengths = [len(chunk) for chunk in chunks]
        for length in dict.fromkeys(lengths):
            self._check_length(f"stream {lengths.index(length)}", length, horizon)
        return stacked(chunks)

    def is_valid(self, ids: Ids, horizon: int | None = None) -> bool:
        """Whether they decode to one whole chunk: of `horizon` steps, or else of the fitted ones if there are any.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1, horizon=3)
        >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]]))
        >>> tokenizer.is_valid([3, 1]), tokenizer.is_valid([3]), tokenizer.is_valid([3, 99])
        (True, False, False)
        """
        n_steps = None if horizon is None and self.quantizer.horizon is None else self._n_steps(horizon)
        return self._whole_chunk(id_list(ids), self.quantizer.grid.middle, n_steps) is not None

    def next_token_mask(self, prefix: Ids, horizon: int | None = None) -> Array:
        """By id, which tokens may follow `prefix`. The horizon defaults to the quantizer's.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
        >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]]))
        >>> tokenizer.next_token_mask([3], horizon=3).tolist()
        [True, True, True, False]
        """
        return self._codec.grammar(self._n_steps(horizon)).mask(Decoder(self.serializer.vocabulary).checked_ids(prefix))

    def logits_processor(
        self, *, prompt_length: int, eos_token_id: int, token_ids: ArrayLike | None = None, horizon: int | None = None
    ) -> ChunkLogitsProcessor:
        """For transformers' `generate`: it allows only what `next_token_mask` does, and then only the end token.

        Args:
            prompt_length: The width of `input_ids` before the first action token, padding included.
            eos_token_id: The model's id that ends a chunk.
            token_ids: For each of our ids, the model's. By default they are the same.
            horizon: The steps of a chunk, if not the fitted ones.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1, horizon=1)
        >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4))
        >>> keep_valid = tokenizer.logits_processor(prompt_length=1, eos_token_id=0, token_ids=[4, 3, 2])
        >>> keep_valid(np.array([[1]]), np.ones((1, 5))).tolist()
        [[-inf, -inf, 1.0, 1.0, 1.0]]
        >>> keep_valid(np.array([[1, 4]]), np.ones((1, 5))).tolist()
        [[0.0, -inf, -inf, -inf, -inf]]
        """
        return ChunkLogitsProcessor(self._codec.grammar(self._n_steps(horizon)), prompt_length, eos_token_id, token_ids)

    def token_label(self, id: int) -> str:
        """As a serializer spells it, with the dimensions' names, and with bins counted from the level zero.

        >>> quantizer = wb.Quantizer([[-1, 0, 1], [0, 1]], max_error=0.5, order=0, names=["x", "grip"])
        >>> wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3, 2], lookahead=4)).token_label(0)
        'x:-1'
        """
        id = self.serializer.vocabulary.checked_id(id)
        return self.vocabulary.labels([id])[0]

    def tokenize(self, chunk: ArrayLike, start: ArrayLike | None = None, *, on_overflow: str = "raise") -> Tokens:
        """As `encode`, but the tokens' labels, with their `ids`.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
        >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]]))
        >>> tokenizer.tokenize([[6.0], [7.0], [7.2]], start=[5.0])
        ['1×2', '0']
        """
        ids = self.encode(chunk, start, on_overflow=on_overflow)
        return Tokens(self.vocabulary.labels(ids), ids)

    def export(
        self, directory: str | os.PathLike[str], format: str, *, on_invalid: str = "raise", on_overflow: str = "raise"
    ) -> Path:
        """Write the files of another library, and return the path of the main one. `export_formats` lists the choices.

        A processor's folder stores `on_invalid="hold"` and `on_overflow="clip"`, since the pipelines that open it
        cannot pass them. `ActionProcessor` says what they do.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=0)
        >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4))
        >>> tokenizer.export("codec", "actioncodec2").name
        'config.yaml'
        """
        if one_of("format", format, (ACTIONCODEC2.name, PROCESSOR.name)) == PROCESSOR.name:
            options = processor_folder.checked_options(self.quantizer, on_invalid, on_overflow)
            return processor_folder.write(expanded(directory), self.quantizer, self._saved_form(), options)
        if (on_invalid, on_overflow) != ("raise", "raise"):
            raise ValueError(f"on_invalid and on_overflow are stored only by the format 'processor', not {format!r}")
        if not actioncodec2.can_hold(self.quantizer, self.serializer):
            return super().export(directory, format)
        return actioncodec2.write(
            expanded(directory), self.quantizer, self.serializer, self._identity(self._saved_form())
        )

    def _encode(self, chunks: Sequence[ArrayLike], starts: Sequence[Array], on_overflow: str) -> list[list[int]]:
        checked = [self.quantizer.grid.checked_chunk(chunk) for chunk in chunks]
        streams, overflows = self._codec.encode(checked, starts)
        report_misfits(self.quantizer, checked, overflows, on_overflow)
        return streams

    def _starts(self, given: Starts, n_chunks: int) -> list[Array]:
        if given is None:
            return [self.quantizer.grid.checked_start(None) for _ in range(n_chunks)]
        starts = as_array(by_name(self.quantizer.names, given, "start"))
        if starts.ndim != 2 or len(starts) != n_chunks:
            raise ValueError(f"start must hold one action for each of the {n_chunks:,} chunks")
        return [self.quantizer.grid.checked_start(start) for start in starts]

    def _n_steps(self, horizon: int | None) -> int:
        if horizon is None:
            horizon = self.quantizer.horizon
        if horizon is None:
            raise ValueError("the quantizer was fitted without a horizon, so pass horizon=")
        n_steps = whole_number("horizon", horizon, 1, MAX_HORIZON)
        self.quantizer.grid.check_horizon(n_steps)
        return n_steps

    def _check_length(self, place: str, n_steps: int, horizon: int | None) -> None:
        if horizon not in (None, n_steps):
            raise ValueError(f"{place} holds {n_steps} steps, not {horizon=}")
        if horizon is None and self.quantizer.horizon not in (None, n_steps):
            problem = (
                f"{place} holds {n_steps} steps, but the tokenizer was fitted for {self.quantizer.horizon}; "
                f"if that is meant, pass horizon={n_steps}"
            )
            if not self.quantizer.grid.rows_are_steps:
                raise ValueError(problem)
            warn(problem)

    def _whole_chunk(self, ids: list[int], start: Array, n_steps: int | None) -> Array | None:
        try:
            actions = self._codec.decode(ids, start)
        except ValueError:
            return None
        return actions if n_steps in (None, len(actions)) else None

    def _decode_holding(self, streams: list[Ids], starts: list[Array], has_starts: bool, n_steps: int) -> Array:
        chunks = np.empty((len(streams), n_steps, len(self.quantizer.names)))
        invalid = []
        for number, (stream, start) in enumerate(zip(streams, starts, strict=True)):
            ids = id_list(stream)
            actions = self._whole_chunk(ids, start, n_steps) if self._codec.wild_ids.isdisjoint(ids) else None
            if actions is None:
                invalid.append(number)
                actions = self._held(number, ids, start if has_starts else None, n_steps)
            chunks[number] = actions
        if invalid:
            warn(
                f"{_some_of(invalid, streams)} are not one whole chunk of {n_steps} steps, or jump further than the "
                "recording ever did, and hold still after what decodes. A logits_processor prevents this"
            )
        return chunks

    def _held(self, number: int, ids: list[int], start: Array | None, n_steps: int) -> Array:
        def is_sound(id: int) -> bool:
            return 0 <= id < self.vocab_size and id not in self._codec.wild_ids

        sound = np.array(list(takewhile(is_sound, ids)), np.int64)
        try:
            return self._codec.salvage(sound[: self._codec.grammar(n_steps).n_fitting(sound)], start, n_steps)
        except ValueError as error:
            raise ValueError(f"stream {number} is not one whole chunk, and cannot be held: {error}") from None

    def _truncated(self, n_merges: int, run: Run | None) -> Self:
        """The serializer holds the run, and cuts it likewise."""
        return type(self)(self.quantizer, self.serializer.truncate(n_merges))

    def _describe(self) -> SavedForm:
        grid = self.quantizer.grid
        merges, details = saved_form(self.serializer, grid.arguments())
        if grid.format_version > 1:
            details["format_version"] = grid.format_version
        if self.quantizer.habits != presumed_habits(self.quantizer, self.serializer):
            details["habits"] = self.quantizer.habits.to_json()  # older releases pass over it, and lose no id
        if self.export_options:
            details[processor_folder.OPTIONS_KEY] = dict(self.export_options)
        return SavedForm(merges, details)


def _some_of(numbers: Sequence[int], streams: Sequence[Ids]) -> str:
    named = ", ".join(map(str, numbers[:_MAX_NAMED_STREAMS])) + (", …" if len(numbers) > _MAX_NAMED_STREAMS else "")
    return f"{len(numbers):,} of {len(streams):,} streams ({named})"


def presumed_habits(quantizer: BaseQuantizer, serializer: Serializer) -> Habits:
    """For a file that states none. Only a run's quantizer is known to be fitted, and what is merged was used."""
    if serializer.run is None:
        return Habits()
    habits = quantizer.grid.presumed_habits()
    zero_atoms = first_atoms(quantizer.bins)[:-1] + quantizer.grid.zeros
    rules = serializer.vocabulary.rules
    is_merged = np.isin(zero_atoms, [rules["left"], rules["right"]])
    return habits._replace(unused_zeros=tuple(dim for dim in habits.unused_zeros if not is_merged[dim]))


def with_unit_levels(serializer: Serializer) -> ActionTokenizer:
    """Cells seen as actions whose levels are 0, 1, 2, ..., so that what shows actions can show them."""
    levels = [np.arange(n_bins) for n_bins in serializer.bins]
    return ActionTokenizer(Quantizer(levels, max_error=0.5, order=0), serializer)
