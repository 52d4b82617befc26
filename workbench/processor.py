"""An action tokenizer behind FAST's interface, for the pipelines that train policies."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

import workbench
from workbench.actions.cells.decoding import Ids
from workbench.actions.checks import as_array, by_name
from workbench.actions.encoder import ActionEncoder, describe_held
from workbench.actions.episodes import Episodes, episodes_by_name
from workbench.actions.fast_plus.tokenizer import FastPlusTokenizer
from workbench.actions.processor_folder import check_needs_no_start, checked_options
from workbench.actions.quantizer import BaseQuantizer, Starts
from workbench.actions.tokenizer import ActionTokenizer
from workbench.loading import load_tokenizer
from workbench.support.arrays import Array
from workbench.support.checks import id_list, whole_number
from workbench.support.limits import MAX_DIMENSIONS
from workbench.support.messages import InputError, parts_of, warn

_COUNTS = ("encoded", "clipped", "decoded", "held")
_LARGEST = float(np.finfo(np.float32).max)  # Loaders write this for infinity, and beyond it squares may overflow.
_MASKS_PREVENT = "A logits_processor prevents this"
_REMEDY = f'{_MASKS_PREVENT}. To hold still after what decodes, export it with on_invalid="hold"'
_INSIDES_OF_FAST = ("bpe_tokenizer", "min_token", "scale")


class ActionProcessor:
    """Encodes and decodes as FAST's processor does. `AutoProcessor` gives one for `export(folder, "processor")`.

    It raises for a chunk beyond the fitted range, unless `on_overflow` is "clip", and for a stream that is not one
    whole chunk, unless `on_invalid` is "hold". NaN and infinity always raise. No call depends on an earlier one, and
    `counts` has the chunks that this process has `encoded`, `clipped`, `decoded` and `held`.
    FAST+ that has no robot takes chunks of any shape, so decoding needs both sizes, unless its folder states them.

    >>> batch = np.linspace(-1, 1, 160).reshape(8, 10, 2)
    >>> processor = wb.ActionProcessor(wb.make_trainer(batch, "tube", needs_start=False).tokenizer())
    >>> processor.decode(processor(batch)).shape
    (8, 10, 2)
    """

    def __init__(
        self, tokenizer: ActionTokenizer | FastPlusTokenizer, *, on_invalid: str = "raise", on_overflow: str = "raise"
    ) -> None:
        if not isinstance(tokenizer, ActionTokenizer | FastPlusTokenizer):
            raise TypeError(f"expected one robot's ActionTokenizer, or FAST+, not {tokenizer!r:.80}")
        check_needs_no_start(tokenizer.encoder.quantizer)
        self.tokenizer = tokenizer
        self.vocab_size = tokenizer.vocab_size
        self.counts = dict.fromkeys(_COUNTS, 0)
        self.export_options = checked_options(tokenizer.encoder.quantizer, on_invalid, on_overflow)

    @classmethod
    def from_pretrained(cls, source: str | os.PathLike[str]) -> Self:
        """Open what `load_tokenizer` opens, with the options that it was exported with.

        It runs none of the folder's code, and needs no transformers.

        >>> _ = wb.make_trainer(np.eye(3), "tube", needs_start=False).tokenizer().export("policy", "processor")
        >>> wb.ActionProcessor.from_pretrained("policy").tokenizer.scheme
        'tube'
        """
        opened: Any = load_tokenizer(source)
        return cls(opened, **getattr(opened, "export_options", {}))

    def save_pretrained(self, save_directory: str | os.PathLike[str]) -> Path:
        """Write what the tokenizer's `export(save_directory, "processor")` does, with this processor's options.

        >>> processor = wb.ActionProcessor(wb.make_trainer(np.eye(3), "tube", needs_start=False).tokenizer())
        >>> processor.save_pretrained("policy").name
        'processor_config.json'
        """
        return self.tokenizer.export(save_directory, "processor", **self.export_options)

    def __call__(self, action_chunk: ArrayLike | Episodes) -> list[list[int]]:
        """Return the ids of each chunk of `[batch, steps, dimensions]`. One `[steps, dimensions]` is a batch of one."""
        if isinstance(self.tokenizer, ActionTokenizer):
            action_chunk = _in_order(self.tokenizer.quantizer.names, action_chunk)
        given = as_array(action_chunk)
        if given.dtype.kind not in "fiub" or given.ndim not in (2, 3) or 0 in given.shape[-2:]:
            raise ValueError(
                f"the actions are {given.dtype} in the shape {given.shape}; "
                "expected numbers as [batch, steps, dimensions] or [steps, dimensions]"
            )
        encoder = encoder_for(self.tokenizer, *given.shape[-2:])
        quantizer = encoder.quantizer
        batch = np.array(given, quantizer.float_type(given.dtype), order="C", ndmin=3)
        _check_finite(batch)
        chunks = list(_in_fitted_width(quantizer, batch))
        quantizer.habits.warn_of_units(chunks)
        streams, overflows = encoder.encode(chunks, [quantizer.middle] * len(chunks))
        clipped = list(filter(np.count_nonzero, overflows))
        if clipped and "on_overflow" not in self.export_options:
            quantizer.refuse_overflows(chunks, overflows, 'export it with on_overflow="clip"')
        self.counts["encoded"] += len(chunks)
        self._count_clipped(quantizer, clipped)
        return streams

    def decode(
        self,
        tokens: Iterable[Ids],
        *,
        time_horizon: int | None = None,
        action_dim: int | None = None,
        start: Starts = None,
        on_invalid: str | None = None,
    ) -> Array:
        """Return the actions `[streams, time_horizon, action_dim]`. Both sizes default to the fitted ones.

        A stream is invalid if it is not one whole chunk, or jumps much further than the recording did. That raises,
        unless `on_invalid`, by default the processor's own, is "hold". It then gives what decodes and holds still, as
        the tokenizer's `decode_batch` does. `start` is where each stream's robot is now; without it, a stream that
        does not say where some dimension is still raises.

        >>> batch = np.linspace(-1, 1, 80).reshape(8, 10, 1)
        >>> processor = wb.ActionProcessor(wb.make_trainer(batch, "tube", needs_start=False).tokenizer())
        >>> processor.decode([[]], time_horizon=2, start=[[0.5]], on_invalid="hold").round(2).tolist()
        [[[0.5], [0.5]]]
        """
        encoder = encoder_for(self.tokenizer, time_horizon, action_dim)
        quantizer = encoder.quantizer
        n_steps = quantizer.horizon if time_horizon is None else time_horizon
        if n_steps is None:
            raise ValueError("the tokenizer was fitted without a horizon, so pass time_horizon=")
        width = _checked_width(quantizer, action_dim)
        options = self.export_options if on_invalid is None else checked_options(quantizer, on_invalid, "raise")
        streams = list(map(id_list, tokens))
        if not streams:
            return np.empty((0, n_steps, width))
        if start is not None:
            start = _in_fitted_width(quantizer, np.atleast_2d(as_array(by_name(quantizer.names, start, "start"))))
        decode = self._decode_holding if "on_invalid" in options else self._decode_whole
        return _with_width(decode(encoder, streams, start, encoder.checked_horizon(n_steps)), width)

    def decode_prefix(self, ids: Ids, *, time_horizon: int | None = None, action_dim: int | None = None) -> Array:
        """Return `[k, action_dim]`: the steps that the first ids of one stream settle, as the tokenizer's does.

        It never holds. It raises if no chunk begins with these ids, or if they jump much further than the recording.

        >>> batch = np.linspace(-1, 1, 160).reshape(8, 10, 2)
        >>> processor = wb.ActionProcessor(wb.make_trainer(batch, needs_start=False).tokenizer())
        >>> processor.decode_prefix(processor(batch)[0][:8]).shape
        (3, 2)
        """
        encoder = encoder_for(self.tokenizer, time_horizon, action_dim)
        width = _checked_width(encoder.quantizer, action_dim)
        prefix = id_list(ids)
        _check_is_tame(encoder, prefix, "the stream", _MASKS_PREVENT)
        return _with_width(encoder.decode_prefix(prefix, encoder.quantizer.middle, time_horizon), width)

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {name}" for name, count in self.counts.items())
        return f"<ActionProcessor: {self.tokenizer.scheme}, {self.vocab_size:,} tokens; chunks: {counts}>"

    def __getattr__(self, name: str) -> NoReturn:
        """LeRobot turns an error from the first two of FAST's insides into zeros, but then lets that of `scale` out."""
        message = f"an ActionProcessor has no {name!r}"
        if name in _INSIDES_OF_FAST:
            message += (
                ", since it is decoded by its decode(), not by FAST's inverse transform. In LeRobot, call "
                "workbench.patch_lerobot() first"
            )
        raise AttributeError(message)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy counts from zero."""
        return workbench.unpickle, ("ActionProcessor", self.tokenizer), {"options": self.export_options}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self.export_options = state.get("options", {})

    def _decode_whole(self, encoder: ActionEncoder, streams: list[list[int]], given: Starts, n_steps: int) -> Array:
        starts = encoder.quantizer.checked_starts(given, len(streams))
        for number, ids in enumerate(streams):
            _check_is_tame(encoder, ids, f"stream {number}", _REMEDY)
        try:
            chunks = encoder.decode_batch(streams, starts, n_steps)
        except ValueError as error:
            expected = f"A stream must be one chunk of time_horizon={n_steps} steps"
            raise InputError(*parts_of(error), f". {expected}. {_REMEDY}") from None
        self.counts["decoded"] += len(streams)
        return np.array(chunks)

    def _decode_holding(self, encoder: ActionEncoder, streams: list[list[int]], given: Starts, n_steps: int) -> Array:
        chunks, held = encoder.decode_or_hold(streams, given, n_steps)
        self.counts["decoded"] += len(streams)
        self.counts["held"] += len(held)
        if held:  # The totals make each warning new, so Python's filter of repeated warnings hides none.
            totals = f"So far {self.counts['held']:,} of {self.counts['decoded']:,} were held"
            warn(f"{describe_held(held, chunks)}. {totals}")
        return chunks

    def _count_clipped(self, quantizer: BaseQuantizer, overflows: list[Array]) -> None:
        """Count chunks that were clipped. Warn of the first, and then whenever the count has doubled."""
        before = self.counts["clipped"]
        self.counts["clipped"] += len(overflows)
        if self.counts["clipped"].bit_length() > before.bit_length():
            dim = np.argwhere(overflows[-1])[0, 1]
            warn(
                f"{self.counts['clipped']:,} of {self.counts['encoded']:,} chunks so far were {quantizer.clipping}, "
                f"and may come back far off; the latest in {quantizer.name_of(dim)}"
            )


def encoder_for(
    tokenizer: ActionTokenizer | FastPlusTokenizer, n_steps: int | None, n_dims: int | None
) -> ActionEncoder:
    """Return the encoder for chunks of that shape. Only FAST+ has more than one."""
    if isinstance(tokenizer, ActionTokenizer):
        return tokenizer.encoder
    n_steps = tokenizer.time_horizon if n_steps is None else n_steps
    n_dims = tokenizer.action_dim if n_dims is None else n_dims
    if n_steps is None or n_dims is None:
        raise ValueError("FAST+ takes chunks of any shape, and remembers none; pass time_horizon= and action_dim=")
    return tokenizer.with_shape(n_steps, whole_number("action_dim", n_dims, 1, MAX_DIMENSIONS)).encoder


def _in_order(names: Sequence[str], chunks: ArrayLike | Episodes) -> Any:
    """Put the dimensions of chunks that name them into the order of `names`."""
    return by_name(names, episodes_by_name(names, chunks) if isinstance(chunks, Episodes) else chunks, "the chunk")


def _check_is_tame(encoder: ActionEncoder, ids: list[int], name: str, remedy: str) -> None:
    if not encoder.wild_ids.isdisjoint(ids):
        raise ValueError(f"{name} jumps further in one step than the recording ever did. {remedy}")


def _checked_width(quantizer: BaseQuantizer, action_dim: int | None) -> int:
    n_dims = len(quantizer.names)
    width = whole_number("action_dim", n_dims if action_dim is None else action_dim, 1, MAX_DIMENSIONS)
    if width != n_dims and quantizer.scheme == FastPlusTokenizer.scheme:
        raise ValueError(f"FAST+ encodes padding too, so this one takes exactly {n_dims} dimensions, not {width}")
    lacking = [dim for dim in range(width, n_dims) if dim not in quantizer.padding_dims]
    if lacking:
        raise ValueError(
            f"{width} dimensions are too few: the tokenizer was fitted on {n_dims}, and "
            f"{quantizer.name_of(lacking[-1])} was not padding"
        )
    return width


def _in_fitted_width(quantizer: BaseQuantizer, actions: Array) -> Array:
    """A loader pads every chunk alike, so a value in the padding means another robot, not one bad chunk."""
    n_dims = len(quantizer.names)
    if _checked_width(quantizer, actions.shape[-1]) == n_dims:
        return actions
    padding = actions[..., n_dims:]
    misplaced = np.argwhere(padding != 0)
    if len(misplaced):
        raise ValueError(
            f"the tokenizer was fitted on {n_dims} dimensions, and any more must be zeros, but dimension "
            f"{n_dims + misplaced[0, -1]} holds {padding[tuple(misplaced[0])]:g}; "
            "fit it on the arrays that the loader gives"
        )
    return _with_width(actions, n_dims)


def _check_finite(batch: Array) -> None:
    is_finite = np.abs(batch) < _LARGEST
    if not is_finite.all():
        number, step, dim = np.argwhere(~is_finite)[0]
        raise ValueError(
            f"chunk {number}, step {step}, dimension {dim}: {batch[number, step, dim]} is not a finite float32; "
            "mend or drop that frame before it reaches the processor"
        )


def _with_width(actions: Array, width: int) -> Array:
    """Cut the dimensions to that width, or pad them with zeros."""
    resized = np.zeros((*actions.shape[:-1], width))
    resized[..., : actions.shape[-1]] = actions[..., :width]
    return resized
