"""`ActionTokenizer`, the public face of one robot's quantizer and vocabulary."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions import processor_folder
from workbench.actions.actioncodec2 import folder as actioncodec2
from workbench.actions.cells.decoding import Ids, stacked
from workbench.actions.cells.grammar import ChunkLogitsProcessor
from workbench.actions.cells.serializer import Serializer, describe
from workbench.actions.checks import as_array, positive
from workbench.actions.encoder import ActionEncoder, describe_held
from workbench.actions.episodes import Episodes, episodes_by_name
from workbench.actions.levels.quantizer import Quantizer
from workbench.actions.quantizer import BaseQuantizer, Starts
from workbench.core.run import Run
from workbench.core.saved_form import SavedForm
from workbench.core.tokenizer import Tokenizer, Tokens
from workbench.files.finding import expanded
from workbench.support.arrays import Array
from workbench.support.checks import id_list, one_of
from workbench.support.messages import ConfigError, Setting, warn


class ActionTokenizer(Tokenizer):
    """Turns chunks of actions `[steps, dimensions]` into ids and back, by a `quantizer` and a `serializer`'s merges.

    `start` is the action before a chunk, or its first. Decoding needs the same one as encoding. One that
    was fitted with `needs_start=False` ignores it, except as the place to hold when nothing of a stream decodes.
    A DataFrame, a Series and `Episodes` are matched to the quantizer's `names`, whose order decoded actions have.
    If it was opened from a processor's folder, `export_options` has the options that it was exported with.
    Most are made by `make_trainer(episodes).train(vocab_size).tokenizer()`.

    >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
    >>> wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]]))
    <ActionTokenizer: bpe, 4 tokens, 1 merges>
    """

    domain = "actions"
    vocabulary: ActionEncoder
    encoder: ActionEncoder

    def __init__(self, quantizer: BaseQuantizer, serializer: Serializer) -> None:
        if not isinstance(quantizer, BaseQuantizer) or not isinstance(serializer, Serializer):
            raise TypeError("expected a quantizer and a serializer, such as trainer.tokenizer() returns")
        if quantizer.bins != serializer.bins:
            raise ConfigError(f"the quantizer has the bins {quantizer.bins}, but the serializer {serializer.bins}")
        if quantizer.scheme and not serializer.vocabulary.is_flat:
            raise ConfigError(f"the scheme {quantizer.scheme} merges neighbouring cells, so it takes a BPESerializer")
        self.scheme = quantizer.scheme if quantizer.scheme and serializer.scheme == "bpe" else serializer.scheme
        self.quantizer = quantizer
        self.serializer = serializer
        self.vocabulary = self.encoder = (quantizer.encoder_class or ActionEncoder)(quantizer, serializer.vocabulary)
        self.run = serializer.run
        self.export_options: dict[str, str] = {}

    @property
    def export_formats(self) -> tuple[str, ...]:
        """The formats in which `export` can write this tokenizer."""
        holds = {
            "actioncodec2": actioncodec2.can_hold(self.quantizer, self.scheme),
            "processor": not self.quantizer.needs_start,
        }
        return tuple(format for format, can_hold in holds.items() if can_hold)

    def check_format(self, format: str) -> None:
        if one_of(Setting("format"), format, ("actioncodec2", "processor")) == "processor":
            processor_folder.check_needs_no_start(self.quantizer)
        elif format not in self.export_formats:
            raise ValueError(
                f"'actioncodec2' cannot hold this {self.scheme} tokenizer: it holds only Set-BPE and flat BPE "
                "of one robot, without kinds of dimension, and with tokens that count from a start"
            )

    def encode(self, chunk: ArrayLike, start: ArrayLike | None = None, *, on_overflow: str = "raise") -> list[int]:
        """Return the ids of one chunk. What lies beyond the fitted range raises, unless `on_overflow` is "clip".

        FAST+ clamps its lowest coefficients whatever that says, as its original does, and warns.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
        >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]]))
        >>> tokenizer.encode([[6.0], [7.0], [7.2]], start=[5.0])
        [3, 1]
        """
        return self._encode([chunk], [self.quantizer.checked_start(start)], on_overflow)[0]

    def decode(self, ids: Ids, start: ArrayLike | None = None, *, horizon: int | None = None) -> Array:
        """Return the actions of one chunk.

        Given a `horizon`, any other length is refused. Without, any but the fitted one is warned of, and in the scheme
        tube refused, since a stream that was cut would put its moves in other dimensions.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
        >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]]))
        >>> tokenizer.decode([3, 1], start=[5.0]).tolist()
        [[6.0], [7.0], [7.0]]
        """
        return self.encoder.decode(ids, self.quantizer.checked_start(start), horizon)

    def decode_prefix(self, ids: Ids, start: ArrayLike | None = None, *, horizon: int | None = None) -> Array:
        """Return the first steps of a chunk from its first ids, so that a robot can move while the rest arrive.

        The result is `[k, dimensions]`: the steps that no further id can change, of which there may be none.
        It raises if no chunk of `horizon` steps, or else of the fitted ones, begins with these ids.
        FAST gives nothing before its last id, and tube little before its last dimension.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1, horizon=3)
        >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4, merges=[[2, 2]]))
        >>> [tokenizer.decode_prefix(ids, start=[5.0]).tolist() for ids in ([], [3], [3, 1])]
        [[], [[6.0], [7.0]], [[6.0], [7.0], [7.0]]]
        """
        return self.encoder.decode_prefix(ids, self.quantizer.checked_start(start), horizon)

    def encode_batch(
        self, chunks: Iterable[ArrayLike], start: Starts = None, *, on_overflow: str = "raise"
    ) -> list[list[int]]:
        """Return the ids of each chunk. `start` has one action per chunk.

        >>> tokenizer = wb.make_trainer(wb.load_actions([[[0.0], [1.0]] * 4]), "bpe").train(3).tokenizer()
        >>> tokenizer.encode_batch([[[0.0], [1.0]], [[1.0], [0.0]]])
        [[2], [1, 0]]
        """
        if isinstance(chunks, Episodes):
            chunks = episodes_by_name(self.quantizer.names, chunks)
        chunks = list(as_array(chunks) if hasattr(chunks, "detach") else chunks)
        return self._encode(chunks, self.quantizer.checked_starts(start, len(chunks)), on_overflow)

    def decode_batch(
        self, streams: Iterable[Ids], start: Starts = None, horizon: int | None = None, on_invalid: str = "raise"
    ) -> Array | list[Array]:
        """Return one array `[streams, steps, dimensions]`, or a list of arrays if the streams differ in their steps.

        `horizon` is as for `decode`. With `on_invalid="hold"`, a stream that is not one whole chunk gives what
        decodes of it and then holds still, with a warning. So does one with a jump that no mask allows. A dimension
        of which nothing decodes holds at `start`, and raises for want of one; in the scheme tube, any broken stream
        needs one. Deltas hold at zero, and all else at its last value, so a velocity must be declared in `deltas`.

        >>> tokenizer = wb.make_trainer(wb.load_actions([[[0.0], [1.0]] * 4]), "bpe").train(3).tokenizer()
        >>> tokenizer.decode_batch([[2], [1, 0]]).tolist()
        [[[0.0], [1.0]], [[1.0], [0.0]]]
        """
        streams = list(streams)
        if one_of("on_invalid", on_invalid, ("raise", "hold")) == "hold":
            whole, held = self.encoder.decode_or_hold(streams, start, self.encoder.checked_horizon(horizon))
            if held:
                warn(describe_held(held, whole))
            return whole
        return stacked(self.encoder.decode_batch(streams, self.quantizer.checked_starts(start, len(streams)), horizon))

    def is_valid(self, ids: Ids, horizon: int | None = None) -> bool:
        """Tell whether ids decode to one whole chunk: of `horizon` steps, or else of the fitted ones if there are any.

        >>> tokenizer = wb.make_trainer(wb.load_actions([[[0.0], [1.0]] * 4]), "bpe").train(3).tokenizer()
        >>> [tokenizer.is_valid(ids, horizon=3) for ids in ([2, 1], [2], [2, 99])]
        [True, False, False]
        """
        if horizon is not None or self.quantizer.horizon:
            horizon = self.encoder.checked_horizon(horizon)
        return self.encoder.whole_chunk(id_list(ids), self.quantizer.middle, horizon) is not None

    def next_token_mask(self, prefix: Ids, horizon: int | None = None) -> Array:
        """Tell for each id whether it may follow `prefix`. The horizon defaults to the quantizer's.

        >>> tokenizer = wb.make_trainer(wb.load_actions([[[0.0], [1.0]] * 4]), "bpe").train(3).tokenizer()
        >>> tokenizer.next_token_mask([2], horizon=3).tolist()
        [True, True, False]
        """
        grammar = self.encoder.grammar(self.encoder.checked_horizon(horizon))
        return grammar.mask(self.serializer.vocabulary.checked_ids(prefix))

    def logits_processor(
        self,
        *,
        prompt_length: int,
        eos_token_id: int,
        token_ids: ArrayLike | None = None,
        horizon: int | None = None,
        reach: float | None = None,
    ) -> ChunkLogitsProcessor:
        """Make a processor for transformers' `generate`. It allows what `next_token_mask` does, then the end token.

        Args:
            prompt_length: The width of `input_ids` before the first action token, padding included.
            eos_token_id: The model's id that ends a chunk.
            token_ids: For each of our ids, the model's. By default they are the same.
            horizon: The steps of a chunk, if not the fitted ones.
            reach: How far from zero your normalised actions lie. FAST+ then leaves out the coefficients that are far
                too large for that. The other schemes always keep to their recording.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1, horizon=1)
        >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=4))
        >>> keep_valid = tokenizer.logits_processor(prompt_length=1, eos_token_id=0, token_ids=[4, 3, 2])
        >>> keep_valid(np.array([[1]]), np.ones((1, 5))).tolist()
        [[-inf, -inf, 1.0, 1.0, 1.0]]
        >>> keep_valid(np.array([[1, 4]]), np.ones((1, 5))).tolist()
        [[0.0, -inf, -inf, -inf, -inf]]
        """
        reach = None if reach is None else positive("reach", reach)
        grammar = self.encoder.grammar(self.encoder.checked_horizon(horizon), reach)
        return ChunkLogitsProcessor(grammar, prompt_length, eos_token_id, token_ids)

    def token_label(self, id: int) -> str:
        """Spell a token as a serializer does, but with the dimensions' names, and with bins counted from zero.

        >>> quantizer = wb.Quantizer([[-1, 0, 1], [0, 1]], max_error=0.5, order=0, names=["x", "grip"])
        >>> wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3, 2], lookahead=4)).token_label(0)
        'x:-1'
        """
        return self.vocabulary.labels([self.serializer.vocabulary.checked_id(id)])[0]

    def tokenize(self, chunk: ArrayLike, start: ArrayLike | None = None, *, on_overflow: str = "raise") -> Tokens:
        """Encode as `encode` does, and return the tokens' labels, with their `ids`.

        >>> tokenizer = wb.make_trainer(wb.load_actions([[[0.0], [1.0]] * 4]), "bpe").train(3).tokenizer()
        >>> tokenizer.tokenize([[0.0], [1.0], [1.0]])
        ['0,1', '1']
        """
        ids = self.encode(chunk, start, on_overflow=on_overflow)
        return Tokens(self.vocabulary.labels(ids), ids)

    def export(
        self, directory: str | os.PathLike[str], format: str, *, on_invalid: str = "raise", on_overflow: str = "raise"
    ) -> Path:
        """Write the files of another library, and return the path of the main one. `export_formats` lists the choices.

        A processor's folder stores `on_invalid="hold"` and `on_overflow="clip"`, since the pipelines that open it
        cannot pass them. `ActionProcessor` says what they do.

        >>> wb.make_trainer(wb.load_actions([[[0.0], [1.0]]])).tokenizer().export("codec", "actioncodec2").name
        'config.yaml'
        """
        if format == "processor":
            options = processor_folder.checked_options(self.quantizer, on_invalid, on_overflow)
            return processor_folder.write(expanded(directory), self.quantizer, self._saved_form(), options)
        if (on_invalid, on_overflow) != ("raise", "raise"):
            raise ValueError(f"on_invalid and on_overflow are stored only by the format 'processor', not {format!r}")
        self.check_format(format)
        assert actioncodec2.can_hold(self.quantizer, self.scheme)
        return actioncodec2.write(expanded(directory), self.quantizer, self._saved_form())

    def _encode(self, given: Sequence[ArrayLike], starts: Sequence[Array], on_overflow: str) -> list[list[int]]:
        chunks = self.quantizer.checked_chunks(given)
        streams, overflows = self.encoder.encode(chunks, starts)
        self.quantizer.report_misfits(chunks, overflows, on_overflow)
        return streams

    def _truncated(self, n_merges: int, run: Run | None) -> Self:
        return type(self)(self.quantizer, self.serializer.truncate(n_merges))  # The serializer holds the run.

    def _describe(self) -> SavedForm:
        saved = describe(self.serializer, **self.quantizer.to_json())
        if self.export_options:
            saved.details[processor_folder.OPTIONS_KEY] = dict(self.export_options)
        return saved


def with_unit_levels(serializer: Serializer) -> ActionTokenizer:
    """See cells as actions whose levels are 0, 1, 2, ..., so that whatever shows actions can show them."""
    levels = [np.arange(n_bins) for n_bins in serializer.bins]
    return ActionTokenizer(Quantizer(levels, max_error=0.5, order=0), serializer)
