"""An action tokenizer behind FAST's interface, for the pipelines that train policies."""

import os
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

import workbench
from workbench.actions.checks import as_array
from workbench.actions.formats import PROCESSOR, processor_folder
from workbench.actions.quantizers.habits import warn_if_normalised
from workbench.actions.robot.gaps import fill_gaps
from workbench.actions.serializers.base import Ids
from workbench.actions.tokenizer import ActionTokenizer, Starts
from workbench.support.arrays import Array
from workbench.support.checks import id_list, whole_number
from workbench.support.limits import MAX_DIMENSIONS
from workbench.support.warnings import collecting_warnings, warn

_COUNTS = ("encoded", "clipped", "filled", "decoded", "held")
_INSIDES_OF_FAST = ("bpe_tokenizer", "min_token", "scale")


class ActionProcessor:
    """Called and decodes as FAST's processor does. `AutoProcessor` gives one for `export(folder, "processor")`.

    Wild or missing values do not make it raise, and neither do generated ids. It warns instead, and `counts` has the
    chunks that this process has `encoded`, `clipped`, `filled` (for NaN or infinity), `decoded` and `held`.

    >>> batch = np.linspace(-1, 1, 160).reshape(8, 10, 2)
    >>> processor = wb.ActionProcessor(wb.make_trainer(batch, "tube", needs_start=False).tokenizer())
    >>> processor.decode(processor(batch)).shape
    (8, 10, 2)
    """

    def __init__(self, tokenizer: ActionTokenizer) -> None:
        if not isinstance(tokenizer, ActionTokenizer):
            raise TypeError(f"expected one robot's ActionTokenizer, not {tokenizer!r:.80}")
        processor_folder.check(tokenizer.quantizer)
        self.tokenizer = tokenizer
        self.vocab_size = tokenizer.vocab_size
        self.counts = dict.fromkeys(_COUNTS, 0)
        self._grid = tokenizer.quantizer.grid
        self._n_dims = len(self._grid.names)
        self._last_shape = self._grid.horizon, self._n_dims
        self._wild_ids = set(tokenizer.encoder.codec.wild_ids)  # less those that a real chunk has needed since

    @classmethod
    def from_pretrained(cls, source: str | os.PathLike[str]) -> Self:
        """Open what `load_tokenizer` opens. It runs none of the folder's code, and needs no transformers.

        >>> _ = wb.make_trainer(np.eye(3), "tube", needs_start=False).tokenizer().export("policy", "processor")
        >>> wb.ActionProcessor.from_pretrained("policy").tokenizer.scheme
        'tube'
        """
        opened: Any = workbench.load_tokenizer(source)
        return cls(opened)

    def save_pretrained(self, save_directory: str | os.PathLike[str]) -> Path:
        """As the tokenizer's `export(save_directory, "processor")`.

        >>> processor = wb.ActionProcessor(wb.make_trainer(np.eye(3), "tube", needs_start=False).tokenizer())
        >>> processor.save_pretrained("policy").name
        'processor_config.json'
        """
        return self.tokenizer.export(save_directory, PROCESSOR.name)

    def __call__(self, action_chunk: ArrayLike) -> list[list[int]]:
        """The ids of each chunk of `[batch, steps, dimensions]`. One `[steps, dimensions]` is a batch of one."""
        given = as_array(action_chunk)
        if given.dtype.kind not in "fiub" or given.ndim not in (2, 3) or 0 in given.shape[-2:]:
            raise ValueError(
                f"the actions are {given.dtype} in the shape {given.shape}; "
                "expected numbers as [batch, steps, dimensions] or [steps, dimensions]"
            )
        batch = np.array(given, np.float64, order="C", ndmin=3)
        chunks, gaps = fill_gaps(self._grid.robot, self._in_fitted_width(batch), self._grid.middle)
        if self.tokenizer.quantizer.habits.in_raw_units:
            warn_if_normalised(chunks)
        streams, overflows = self.tokenizer.encoder.codec.encode(list(chunks), [self._grid.middle] * len(chunks))
        self._last_shape = batch.shape[1], batch.shape[2]
        self._wild_ids.difference_update(*streams)
        self.counts["encoded"] += len(chunks)
        self._count("filled", gaps, "had values that are no finite numbers, and were encoded as holding still there")
        self._count("clipped", overflows, "were clipped to the fitted range, and may miss the error bound")
        return streams

    def decode(
        self,
        tokens: Iterable[Ids],
        *,
        time_horizon: int | None = None,
        action_dim: int | None = None,
        start: Starts = None,
        on_invalid: str = "hold",
    ) -> Array:
        """The actions `[streams, time_horizon, action_dim]`. Both default to the last call's, or else the fitted ones.

        A stream that is not one whole chunk gives what decodes of it and then holds still, with a warning, unless
        `on_invalid` is "raise". So does one that jumps much further than any chunk that was fitted or encoded.
        A dimension of which nothing decodes holds at `start`, which is where each stream's robot is now, or for want
        of that in the middle of the fitted range.

        >>> batch = np.linspace(-1, 1, 80).reshape(8, 10, 1)
        >>> processor = wb.ActionProcessor(wb.make_trainer(batch, "tube", needs_start=False).tokenizer())
        >>> processor.decode([[]], time_horizon=2, action_dim=2, start=[[0.5, 0]]).round(2).tolist()
        [[[0.5, 0.0], [0.5, 0.0]]]
        """
        n_steps = self._last_shape[0] if time_horizon is None else time_horizon
        if n_steps is None:
            raise ValueError("the tokenizer was fitted without a horizon, so pass time_horizon=")
        width = whole_number("action_dim", self._last_shape[1] if action_dim is None else action_dim, 1, MAX_DIMENSIONS)
        self._check_width(width)
        streams = list(tokens)
        if not streams:
            return np.empty((0, n_steps, width))
        starts = None if start is None else self._in_fitted_width(np.atleast_2d(as_array(start)))
        with collecting_warnings() as complaints:
            streams = [self._before_jump(number, stream, on_invalid) for number, stream in enumerate(streams)]
            chunks = np.asarray(self.tokenizer.decode_batch(streams, starts, n_steps, on_invalid))
        self.counts["decoded"] += len(streams)
        if complaints:
            n_held = sum(not self.tokenizer.is_valid(stream, n_steps) for stream in streams)
            self.counts["held"] += n_held
            self._pass_on(complaints, may_go_to_middle=n_held > 0 and start is None)
        return _with_width(chunks, width)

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
        return workbench.unpickle, ("ActionProcessor", self.tokenizer), {"last_shape": self._last_shape}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self._last_shape = state["last_shape"]

    def _before_jump(self, number: int, stream: Ids, on_invalid: str) -> Ids:
        if not self._wild_ids:
            return stream
        ids = id_list(stream)
        if self._wild_ids.isdisjoint(ids):
            return ids
        problem = f"stream {number} jumps further in one step than the recording ever did"
        if on_invalid == "raise":
            raise ValueError(f"{problem}. A logits_processor prevents this")
        warn(f"{problem}, and is cut off there")
        return list(takewhile(lambda id: id not in self._wild_ids, ids))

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
        misplaced = np.argwhere(np.isfinite(padding) & (padding != 0))
        if len(misplaced):
            raise ValueError(
                f"the tokenizer was fitted on {self._n_dims} dimensions, and any more must be zeros, but dimension "
                f"{self._n_dims + misplaced[0, -1]} holds {padding[tuple(misplaced[0])]:g}; "
                "fit it on the arrays that the loader gives"
            )
        return _with_width(actions, self._n_dims)

    def _count(self, name: str, misfits: Iterable[Array], what_happened: str) -> None:
        """It warns of the first chunk, and then whenever the count has doubled."""
        faulty = [own for own in misfits if own.any()]
        before = self.counts[name]
        self.counts[name] += len(faulty)
        if self.counts[name].bit_length() > before.bit_length():
            dim = np.argwhere(faulty[-1])[0, 1]
            warn(
                f"{self.counts[name]:,} of {self.counts['encoded']:,} chunks so far {what_happened}; "
                f"the latest in dimension {dim} ({self._grid.names[dim]})"
            )

    def _pass_on(self, complaints: list[str], *, may_go_to_middle: bool) -> None:
        """The totals make each text new, so Python's filter of repeated warnings hides none."""
        message = ". ".join([*complaints, f"So far {self.counts['held']:,} of {self.counts['decoded']:,} were held"])
        if may_go_to_middle:
            message += ". Without start=, a dimension of which nothing decodes goes to the middle of its range"
        warn(message)


def _with_width(actions: Array, width: int) -> Array:
    """Cut, or padded with zeros."""
    resized = np.zeros((*actions.shape[:-1], width))
    resized[..., : actions.shape[-1]] = actions[..., :width]
    return resized
