"""An action tokenizer behind FAST's interface, for the pipelines that train policies, and the patch for LeRobot."""

import functools
import importlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

import workbench
from workbench.actions.cells.decoding import Ids
from workbench.actions.checks import as_array, by_name
from workbench.actions.encoder import describe_held
from workbench.actions.episodes import Episodes, episodes_by_name
from workbench.actions.processor_folder import check_needs_no_start, checked_options
from workbench.actions.quantizer import Starts
from workbench.actions.tokenizer import ActionTokenizer
from workbench.loading import load_tokenizer
from workbench.support.arrays import Array
from workbench.support.checks import id_list, one_of, whole_number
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

    >>> batch = np.linspace(-1, 1, 160).reshape(8, 10, 2)
    >>> processor = wb.ActionProcessor(wb.make_trainer(batch, "tube", needs_start=False).tokenizer())
    >>> processor.decode(processor(batch)).shape
    (8, 10, 2)
    """

    def __init__(self, tokenizer: ActionTokenizer, *, on_invalid: str = "raise", on_overflow: str = "raise") -> None:
        if not isinstance(tokenizer, ActionTokenizer):
            raise TypeError(f"expected one robot's ActionTokenizer, not {tokenizer!r:.80}")
        check_needs_no_start(tokenizer.quantizer)
        self.tokenizer = tokenizer
        self.vocab_size = tokenizer.vocab_size
        self.counts = dict.fromkeys(_COUNTS, 0)
        self._quantizer = tokenizer.quantizer
        self._n_dims = len(self._quantizer.names)
        self._encoder = tokenizer.encoder
        self._options = checked_options(tokenizer.quantizer, on_invalid, on_overflow)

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
        return self.tokenizer.export(save_directory, "processor", **self._options)

    def __call__(self, action_chunk: ArrayLike | Episodes) -> list[list[int]]:
        """Return the ids of each chunk of `[batch, steps, dimensions]`. One `[steps, dimensions]` is a batch of one."""
        if isinstance(action_chunk, Episodes):
            action_chunk = episodes_by_name(self._quantizer.names, action_chunk)
        given = as_array(by_name(self._quantizer.names, action_chunk, "the chunk"))
        if given.dtype.kind not in "fiub" or given.ndim not in (2, 3) or 0 in given.shape[-2:]:
            raise ValueError(
                f"the actions are {given.dtype} in the shape {given.shape}; "
                "expected numbers as [batch, steps, dimensions] or [steps, dimensions]"
            )
        batch = np.array(given, np.float64, order="C", ndmin=3)
        _check_finite(batch)
        chunks = list(self._in_fitted_width(batch))
        self._quantizer.habits.warn_of_units(chunks)
        streams, overflows = self._encoder.encode(chunks, [self._quantizer.middle] * len(chunks))
        clipped = [own for own in overflows if own.any()]
        if clipped and "on_overflow" not in self._options:
            raise self._quantizer.overflow_error(overflows, 'export it with on_overflow="clip"')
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
        n_steps = self._quantizer.horizon if time_horizon is None else time_horizon
        if n_steps is None:
            raise ValueError("the tokenizer was fitted without a horizon, so pass time_horizon=")
        width = self._checked_width(action_dim)
        options = self._options if on_invalid is None else checked_options(self._quantizer, on_invalid, "raise")
        streams = list(map(id_list, tokens))
        if not streams:
            return np.empty((0, n_steps, width))
        if start is not None:
            start = self._in_fitted_width(np.atleast_2d(as_array(by_name(self._quantizer.names, start, "start"))))
        decode = self._decode_holding if "on_invalid" in options else self._decode_whole
        return _with_width(decode(streams, start, self._encoder.checked_horizon(n_steps)), width)

    def decode_prefix(self, ids: Ids, *, time_horizon: int | None = None, action_dim: int | None = None) -> Array:
        """Return `[k, action_dim]`: the steps that the first ids of one stream settle, as the tokenizer's does.

        It never holds. It raises if no chunk begins with these ids, or if they jump much further than the recording.

        >>> batch = np.linspace(-1, 1, 160).reshape(8, 10, 2)
        >>> processor = wb.ActionProcessor(wb.make_trainer(batch, needs_start=False).tokenizer())
        >>> processor.decode_prefix(processor(batch)[0][:8]).shape
        (3, 2)
        """
        width = self._checked_width(action_dim)
        prefix = id_list(ids)
        self._check_is_tame(prefix, "the stream", _MASKS_PREVENT)
        return _with_width(self._encoder.decode_prefix(prefix, self._quantizer.middle, time_horizon), width)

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

    def _decode_whole(self, streams: list[list[int]], given: Starts, n_steps: int) -> Array:
        starts = self._quantizer.checked_starts(given, len(streams))
        for number, ids in enumerate(streams):
            self._check_is_tame(ids, f"stream {number}", _REMEDY)
        try:
            chunks = self._encoder.decode_batch(streams, starts, n_steps)
        except ValueError as error:
            raise InputError(*parts_of(error), f". {_REMEDY}") from None
        self.counts["decoded"] += len(streams)
        return np.array(chunks)

    def _decode_holding(self, streams: list[list[int]], given: Starts, n_steps: int) -> Array:
        chunks, held = self._encoder.decode_or_hold(streams, given, n_steps)
        self.counts["decoded"] += len(streams)
        self.counts["held"] += len(held)
        if held:  # The totals make each warning new, so Python's filter of repeated warnings hides none.
            totals = f"So far {self.counts['held']:,} of {self.counts['decoded']:,} were held"
            warn(f"{describe_held(held, chunks)}. {totals}")
        return chunks

    def _check_is_tame(self, ids: list[int], name: str, remedy: str) -> None:
        if not self._encoder.wild_ids.isdisjoint(ids):
            raise ValueError(f"{name} jumps further in one step than the recording ever did. {remedy}")

    def _checked_width(self, action_dim: int | None) -> int:
        width = whole_number("action_dim", self._n_dims if action_dim is None else action_dim, 1, MAX_DIMENSIONS)
        self._check_width(width)
        return width

    def _check_width(self, width: int) -> None:
        lacking = [dim for dim in range(width, self._n_dims) if dim not in self._quantizer.padding_dims]
        if lacking:
            raise ValueError(
                f"{width} dimensions are too few: the tokenizer was fitted on {self._n_dims}, and "
                f"{self._quantizer.name_of(lacking[-1])} was not padding"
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
        """Count chunks that were clipped. Warn of the first, and then whenever the count has doubled."""
        before = self.counts["clipped"]
        self.counts["clipped"] += len(overflows)
        if self.counts["clipped"].bit_length() > before.bit_length():
            dim = np.argwhere(overflows[-1])[0, 1]
            warn(
                f"{self.counts['clipped']:,} of {self.counts['encoded']:,} chunks so far were clipped to the fitted "
                f"range, and may miss the error bound; the latest in {self._quantizer.name_of(dim)}"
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
    """Cut the dimensions to that width, or pad them with zeros."""
    resized = np.zeros((*actions.shape[:-1], width))
    resized[..., : actions.shape[-1]] = actions[..., :width]
    return resized


def patch_lerobot(*, on_invalid: str | None = None) -> None:
    """Make LeRobot's pi0-FAST decode through an `ActionProcessor`. Left alone, it inverts FAST's transform itself.

    This replaces `PI0FastPolicy.decode_actions_with_fast`. A policy that has FAST's own processor decodes as before.

    An invalid stream raises, unless the processor was exported with `on_invalid="hold"`. A value given here
    overrules the processor's. LeRobot passes no start, so a stream that does not say where the robot is always raises.

    >>> wb.patch_lerobot()  # doctest: +SKIP
    """
    if on_invalid is not None:
        one_of("on_invalid", on_invalid, ("raise", "hold"))
    policy_class = importlib.import_module("lerobot.policies.pi0_fast.modeling_pi0_fast").PI0FastPolicy
    original = policy_class.decode_actions_with_fast

    @functools.wraps(original)
    def decode(policy: Any, token_ids: Any, time_horizon: int, action_dim: int, *more: Any, **options: Any) -> Any:
        processor = policy.action_tokenizer
        if not isinstance(processor, ActionProcessor):
            return original(policy, token_ids, time_horizon, action_dim, *more, **options)
        # LeRobot asks for the steps that it will execute, but the tokens spell the whole chunk that it trained on.
        n_steps = policy.config.chunk_size
        chunks = processor.decode(token_ids, time_horizon=n_steps, action_dim=action_dim, on_invalid=on_invalid)
        return chunks[:, :time_horizon]

    policy_class.decode_actions_with_fast = decode
