"""An action tokenizer behind FAST's interface, for the pipelines that train policies."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

import workbench
from workbench.actions.checks import as_array, by_name
from workbench.actions.episodes import Episodes, episodes_by_name
from workbench.actions.formats import PROCESSOR, processor_folder
from workbench.actions.quantizers.base import first_overflow
from workbench.actions.quantizers.habits import warn_if_normalised
from workbench.actions.serializer import Ids
from workbench.actions.tokenizer import ActionTokenizer, Starts
from workbench.support.arrays import Array
from workbench.support.checks import id_list, whole_number
from workbench.support.limits import MAX_DIMENSIONS
from workbench.support.messages import collecting_warnings, warn

_COUNTS = ("encoded", "clipped", "decoded", "held")
_LARGEST = float(np.finfo(np.float32).max)  # loaders write it for infinity, and beyond it squares may overflow
_REMEDY = 'A logits_processor prevents this. To hold still after what decodes, export it with on_invalid="hold"'
_INSIDES_OF_FAST = ("bpe_tokenizer", "min_token", "scale")


class ActionProcessor:
    """Called and decodes as FAST's processor does. `AutoProcessor` gives one for `export(folder, "processor")`.

    It raises for a chunk beyond the fitted range, unless `on_overflow` is "clip", and for a stream that is not one
    whole chunk, unless `on_invalid` is "hold". NaN and infinity always raise. No call depends on an earlier one, and
    `counts` has the chunks that this process has `encoded`, `clipped`, `decoded` and `held`.

    >>> batch = np.linspace(-1, 1, 160).reshape(8, 10, 2)
    >>> processor = wb.ActionProcessor(wb.make_trainer(batch, "tube", needs_start=False).tokenizer())
    >>> processor.decode(processor(batch)).shape
    (8, 10, 2)
    """

    def __init__(self, tokenizer: ActionTokenizer, *, on_invalid: str = "raise", on_overflow: str = "raise") -> None:
        if not isinstance(tokenizer, ActionTokenizer):
            raise TypeError(f"expected one robot's ActionTokenizer, not {tokenizer!r:.80}")
        processor_folder.check(tokenizer.quantizer)
        self.tokenizer = tokenizer
        self.vocab_size = tokenizer.vocab_size
        self.counts = dict.fromkeys(_COUNTS, 0)
        self._grid = tokenizer.quantizer.grid
        self._n_dims = len(self._grid.names)
        self._codec = tokenizer.encoder.codec
        self._options = processor_folder.checked_options(tokenizer.quantizer, on_invalid, on_overflow)

    @classmethod
    def from_pretrained(cls, source: str | os.PathLike[str]) -> Self:
        """Open what `load_tokenizer` opens, with the options that it was exported with.

        It runs none of the folder's code, and needs no transformers.

        >>> _ = wb.make_trainer(np.eye(3), "tube", needs_start=False).tokenizer().export("policy", "processor")
        >>> wb.ActionProcessor.from_pretrained("policy").tokenizer.scheme
        'tube'
        """
        opened: Any = workbench.load_tokenizer(source)
        return cls(opened, **getattr(opened, "export_options", {}))

    def save_pretrained(self, save_directory: str | os.PathLike[str]) -> Path:
        """As the tokenizer's `export(save_directory, "processor")`, with this processor's options.

        >>> processor = wb.ActionProcessor(wb.make_trainer(np.eye(3), "tube", needs_start=False).tokenizer())
        >>> processor.save_pretrained("policy").name
        'processor_config.json'
        """
        return self.tokenizer.export(save_directory, PROCESSOR.name, **self._options)

    def __call__(self, action_chunk: ArrayLike | Episodes) -> list[list[int]]:
        """The ids of each chunk of `[batch, steps, dimensions]`. One `[steps, dimensions]` is a batch of one."""
        if isinstance(action_chunk, Episodes):
            action_chunk = episodes_by_name(self._grid.names, action_chunk)
        given = as_array(by_name(self._grid.names, action_chunk, "the chunk"))
        if given.dtype.kind not in "fiub" or given.ndim not in (2, 3) or 0 in given.shape[-2:]:
            raise ValueError(
                f"the actions are {given.dtype} in the shape {given.shape}; "
                "expected numbers as [batch, steps, dimensions] or [steps, dimensions]"
            )
        batch = np.array(given, np.float64, order="C", ndmin=3)
        _check_finite(batch)
        chunks = list(self._in_fitted_width(batch))
        if self.tokenizer.quantizer.habits.in_raw_units:
            warn_if_normalised(chunks)
        streams, overflows = self._codec.encode(chunks, [self._grid.middle] * len(chunks))
        clipped = [own for own in overflows if own.any()]
        if clipped and "on_overflow" not in self._options:
            raise ValueError(f'{first_overflow(self._grid, overflows)}, or export it with on_overflow="clip"')
        self.counts["encoded"] += len(chunks)
        self._count_clipped(clipped)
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
        """The actions `[streams, time_horizon, action_dim]`. Both sizes default to the fitted ones.

        A stream is invalid if it is not one whole chunk, or jumps much further than the recording did. That raises,
        unless `on_invalid`, by default the processor's own, is "hold". It then gives what decodes and holds still, as
        the tokenizer's `decode_batch` does. `start` is where each stream's robot is now; without it, a stream that
        does not say where some dimension is still raises.

        >>> batch = np.linspace(-1, 1, 80).reshape(8, 10, 1)
        >>> processor = wb.ActionProcessor(wb.make_trainer(batch, "tube", needs_start=False).tokenizer())
        >>> processor.decode([[]], time_horizon=2, start=[[0.5]], on_invalid="hold").round(2).tolist()
        [[[0.5], [0.5]]]
        """
        n_steps = self._grid.horizon if time_horizon is None else time_horizon
        if n_steps is None:
            raise ValueError("the tokenizer was fitted without a horizon, so pass time_horizon=")
        width = whole_number("action_dim", self._n_dims if action_dim is None else action_dim, 1, MAX_DIMENSIONS)
        self._check_width(width)
        options = self._options
        if on_invalid is not None:
            options = processor_folder.checked_options(self.tokenizer.quantizer, on_invalid, "raise")
        streams = list(map(id_list, tokens))
        if not streams:
            return np.empty((0, n_steps, width))
        if start is not None:
            start = self._in_fitted_width(np.atleast_2d(as_array(by_name(self._grid.names, start, "start"))))
        decode = self._decode_holding if "on_invalid" in options else self._decode_whole
        return _with_width(decode(streams, start, n_steps), width)

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {name}" for name, count in self.counts.items())
        return f"<ActionProcessor: {self.tokenizer.scheme}, {self.vocab_size:,} tokens; chunks: {counts}>"

    def __getattr__(self, name: str) -> NoReturn:
        """LeRobot turns an error from the first two of FAST's insides into zeros, but then lets that of `scale` out."""
        message = f"an ActionProcessor has no {name!r}"
        if name in _INSIDES_OF_FAST:
            message += (
                ", since it is decoded by its decode(), not by FAST's inverse transform. In LeRobot, call "
                "workbench.patch_lerobot() first, which replaces PI0FastPolicy.decode_actions_with_fast"
            )
        raise AttributeError(message)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy counts from zero."""
        return workbench.unpickle, ("ActionProcessor", self.tokenizer), {"options": self._options}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self._options = state.get("options", {})

    def _decode_whole(self, streams: list[list[int]], starts: Starts, n_steps: int) -> Array:
        for number, ids in enumerate(streams):
            if not self._codec.wild_ids.isdisjoint(ids):
                raise ValueError(f"stream {number} jumps further in one step than the recording ever did. {_REMEDY}")
        try:
            chunks = np.asarray(self.tokenizer.decode_batch(streams, starts, n_steps))
        except ValueError as error:
            if all(self.tokenizer.is_valid(ids, n_steps) for ids in streams):  # so the fault is in the arguments
                raise
            raise ValueError(f"{error}. {_REMEDY}") from None
        self.counts["decoded"] += len(streams)
        return chunks

    def _decode_holding(self, streams: list[list[int]], starts: Starts, n_steps: int) -> Array:
        """The totals make each warning new, so Python's filter of repeated warnings hides none."""
        with collecting_warnings() as complaints:
            chunks = np.asarray(self.tokenizer.decode_batch(streams, starts, n_steps, "hold"))
        self.counts["decoded"] += len(streams)
        if complaints:
            tame = filter(self._codec.wild_ids.isdisjoint, streams)
            self.counts["held"] += len(streams) - sum(self.tokenizer.is_valid(ids, n_steps) for ids in tame)
            warn(
                ". ".join(
                    [*map(str, complaints), f"So far {self.counts['held']:,} of {self.counts['decoded']:,} were held"]
                )
            )
        return chunks

    def _check_width(self, width: int) -> None:
        lacking = [dim for dim in range(width, self._n_dims) if dim not in self._grid.zero_dims]
        if lacking:
            raise ValueError(
                f"{width} dimensions are too few: the tokenizer was fitted on {self._n_dims}, and dimension "
                f"{lacking[-1]} ({self._grid.names[lacking[-1]]}) was not padding"
            )

    def _in_fitted_width(self, actions: Array) -> Array:
        """A loader pads every chunk alike, so a value in the padding means another robot, not one bad chunk."""
        self._check_width(actions.shape[-1])
        padding = actions[..., self._n_dims :]
        misplaced = np.argwhere(padding != 0)
        if len(misplaced):
            raise ValueError(
                f"the tokenizer was fitted on {self._n_dims} dimensions, and any more must be zeros, but dimension "
                f"{self._n_dims + misplaced[0, -1]} holds {padding[tuple(misplaced[0])]:g}; "
                "fit it on the arrays that the loader gives"
            )
        return _with_width(actions, self._n_dims)

    def _count_clipped(self, overflows: list[Array]) -> None:
        """It warns of the first chunk, and then whenever the count has doubled."""
        before = self.counts["clipped"]
        self.counts["clipped"] += len(overflows)
        if self.counts["clipped"].bit_length() > before.bit_length():
            dim = np.argwhere(overflows[-1])[0, 1]
            warn(
                f"{self.counts['clipped']:,} of {self.counts['encoded']:,} chunks so far were clipped to the fitted "
                f"range, and may miss the error bound; the latest in dimension {dim} ({self._grid.names[dim]})"
            )


def _check_finite(batch: Array) -> None:
    is_finite = np.abs(batch) < _LARGEST
    if not is_finite.all():
        number, step, dim = np.argwhere(~is_finite)[0]
        raise ValueError(
            f"chunk {number}, step {step}, dimension {dim}: {batch[number, step, dim]} is not a finite float32; "
            "mend or drop that frame before it reaches the processor"
        )


def _with_width(actions: Array, width: int) -> Array:
    """Cut, or padded with zeros."""
    resized = np.zeros((*actions.shape[:-1], width))
    resized[..., : actions.shape[-1]] = actions[..., :width]
    return resized
