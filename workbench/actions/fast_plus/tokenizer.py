"""`FastPlusTokenizer`, which is FAST+ before it has a robot, and its task, which only restores."""

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions import processor_folder
from workbench.actions.cells.serializer import MergeList
from workbench.actions.checks import positive
from workbench.actions.encoder import ActionEncoder
from workbench.actions.episodes import Episodes, as_episodes, common_length, usual_horizon
from workbench.actions.fast_plus.encoder import NO_ROBOT
from workbench.actions.fast_plus.quantizer import SCALINGS, FastPlusQuantizer
from workbench.actions.fast_plus.spelling import Spelling
from workbench.actions.flat_bpe import BPESerializer, FlatTask
from workbench.actions.habits import Habits, is_in_raw_units
from workbench.actions.robot.bounds import RESOLUTION
from workbench.actions.tokenizer import ActionTokenizer
from workbench.core.run import Run
from workbench.core.saved_form import SavedForm
from workbench.core.tokenizer import Tokenizer
from workbench.files.definitions import check_keys
from workbench.files.finding import expanded
from workbench.support.arrays import Array
from workbench.support.checks import one_of, whole_number
from workbench.support.limits import MAX_DIMENSIONS, MAX_HORIZON, MAX_LOOKAHEAD
from workbench.support.messages import InputError, Setting

_STAND_IN_SHAPE = (50, 1)  # Without a robot, a token's motion is drawn as if in such a chunk.
_MAX_KEPT_SHAPES = 32


class FastPlusTokenizer(Tokenizer):
    """FAST+, or another tokenizer that was fitted with FAST's code. It has no shape of chunk: `for_robot` gives it one.

    `load_tokenizer` opens one from its folder. `alphabet` has the tokens that no merge makes, as `tokenizer.json`
    writes them, and each of `merges` is the ids (left, right). A coefficient c, which is `scale` times the cosine
    transform, is written as the character c - `min_token`. `time_horizon` and `action_dim` are a processor's defaults.

    >>> fast = wb.FastPlusTokenizer("abcde", [[2, 2]], scale=1, min_token=-99)
    >>> fast, [fast.token_label(id) for id in (0, 4, 5)]
    (<FastPlusTokenizer: fast_plus, 6 tokens, 1 merges>, ['-2', '2', '0×2'])
    """

    domain = "universal"
    scheme = "fast_plus"
    vocabulary: ActionEncoder
    encoder: ActionEncoder

    def __init__(
        self,
        alphabet: Iterable[str],
        merges: MergeList,
        *,
        scale: float,
        min_token: int,
        time_horizon: int | None = None,
        action_dim: int | None = None,
    ) -> None:
        spelling = Spelling(alphabet, min_token)
        self._code: dict[str, Any] = {
            "alphabet": spelling.alphabet,
            "scale": positive("scale", scale),
            "min_token": spelling.min_token,
        }
        self.serializer = BPESerializer(bins=[len(spelling.alphabet)], lookahead=MAX_LOOKAHEAD, merges=merges)
        self.time_horizon = _optional("time_horizon", time_horizon, MAX_HORIZON)
        self.action_dim = _optional("action_dim", action_dim, MAX_DIMENSIONS)
        self.run = None
        self.export_options: dict[str, str] = {}
        self.with_shape = lru_cache(_MAX_KEPT_SHAPES)(self._with_shape)
        self.stand_in = self._with_shape(*_STAND_IN_SHAPE)
        self.vocabulary = self.encoder = self._with_shape(*_STAND_IN_SHAPE).encoder
        self.vocabulary.is_shared = True  # Unlike the stand-in's, it refuses to measure.

    @property
    def export_formats(self) -> tuple[str, ...]:
        """The formats in which `export` can write this tokenizer."""
        return ("processor",)

    def check_format(self, format: str) -> None:
        one_of(Setting("format"), format, self.export_formats)

    def for_robot(
        self, robot: Episodes | Iterable[ArrayLike], *, horizon: int | None = None, scaling: str | None = None
    ) -> ActionTokenizer:
        """Return an ordinary tokenizer for a robot's chunks or episodes. It gives the original's ids.

        Args:
            horizon: The steps of a chunk. By default it is that of the chunks, or one second of the episodes.
            scaling: Without one, it takes values as they are given, which should be normalised. With "quantiles" it
                takes the robot's own units, and maps the 1st and 99th percentiles of `robot` to ±1, as FAST's authors
                advise. With "standard" it takes standard scores, as LeRobot does.

        >>> fast = wb.FastPlusTokenizer("abcde", [[2, 2]], scale=1, min_token=-99)
        >>> chunks = np.full((1, 4, 1), 0.5)
        >>> fast.for_robot(chunks).tokenize(chunks[0])
        ['1', '0×2', '0']
        """
        episodes = as_episodes(robot)
        frames = np.concatenate(episodes)
        centre, spread = _centre_and_spread(frames, scaling)
        quantizer = FastPlusQuantizer(
            **self._code,
            horizon=self._horizon_of(episodes) if horizon is None else horizon,
            scaling=scaling,
            centre=centre,
            spread=spread,
            names=episodes.names,
            fps=episodes.fps,
        )
        if scaling:
            quantizer.habits = Habits(in_raw_units=is_in_raw_units(frames, spread / quantizer.scale / 4))
        return ActionTokenizer(quantizer, self.serializer)

    def token_label(self, id: int) -> str:
        """Spell a token's coefficients, with `×2` for a repeat. It may begin or end within one.

        `[-34…29]` is the first byte of a coefficient in that range, and a further `[+38]` makes it 4.

        >>> fast = wb.FastPlusTokenizer("Å¢", [[0, 1]], scale=10, min_token=-354)
        >>> [fast.token_label(id) for id in range(3)]
        ['[-34…29]', '[+34]', '0']
        """
        return self.stand_in.token_label(id)

    def tokenize(self, sample: object, /) -> NoReturn:
        """Raise, since it has no shape of chunk. Take `for_robot` first.

        >>> wb.FastPlusTokenizer("abc", [], scale=1, min_token=-98).tokenize([[0.0]])
        Traceback (most recent call last):
        ValueError: FAST+ encodes a robot's actions, and has no robot yet; take for_robot(chunks or episodes) first
        """
        raise ValueError(NO_ROBOT)

    def export(
        self, directory: str | os.PathLike[str], format: str, *, on_invalid: str = "raise", on_overflow: str = "raise"
    ) -> Path:
        """Write a processor's folder, as an `ActionTokenizer` does. That processor takes chunks of any shape.

        >>> wb.FastPlusTokenizer("abc", [], scale=1, min_token=-98).export("policy", "processor").name
        'processor_config.json'
        """
        self.check_format(format)
        options = processor_folder.checked_options(self.stand_in.quantizer, on_invalid, on_overflow)
        return processor_folder.write(expanded(directory), self.stand_in.quantizer, self._saved_form(), options)

    def __getattr__(self, name: str) -> NoReturn:
        is_call = not name.startswith("_") and hasattr(ActionTokenizer, name)
        raise AttributeError(f"{name}: {NO_ROBOT}" if is_call else f"a FastPlusTokenizer has no {name!r}")

    def _with_shape(self, n_steps: int, n_dims: int) -> ActionTokenizer:
        centre, spread = np.zeros(n_dims), np.ones(n_dims)
        quantizer = FastPlusQuantizer(**self._code, horizon=n_steps, scaling=None, centre=centre, spread=spread)
        return ActionTokenizer(quantizer, self.serializer)

    def _horizon_of(self, episodes: Episodes) -> int:
        if length := common_length(episodes):
            return length
        if self.time_horizon is None and episodes.fps is None:
            raise InputError("these episodes are no equal chunks, and have no rate; pass ", Setting("horizon", ...))
        return self.time_horizon or usual_horizon(episodes)

    def _arguments(self) -> dict[str, Any]:
        return self._code | {"time_horizon": self.time_horizon, "action_dim": self.action_dim}

    def _truncated(self, n_merges: int, run: Run | None) -> Self:
        return type(self)(merges=self.serializer.merges[:n_merges], **self._arguments())

    def _describe(self) -> SavedForm:
        options = {processor_folder.OPTIONS_KEY: dict(self.export_options)} if self.export_options else {}
        return SavedForm(self.serializer.to_dict(), {"quantizer": None, "universal": self._arguments(), **options})


def _optional(name: str, value: int | None, most: int) -> int | None:
    return None if value is None else whole_number(name, value, 1, most)


def _centre_and_spread(frames: Array, scaling: str | None) -> Sequence[Array]:
    """A dimension whose percentiles are the same is scaled by its extremes, and one that is constant not at all."""
    if scaling is None:
        return np.zeros(frames.shape[1]), np.ones(frames.shape[1])
    if one_of(Setting("scaling"), scaling, SCALINGS) == "standard":
        centre, spread = frames.mean(axis=0), frames.std(axis=0)
    else:
        least, low, high, greatest = np.percentile(frames, [0, 1, 99, 100], axis=0)
        low, high = np.where(high > low, [low, high], [least, greatest])
        centre, spread = (low + high) / 2, (high - low) / 2
    return centre, np.where(spread > RESOLUTION * np.abs(centre), spread, 1)


class FastPlusTask(FlatTask):
    """FAST+ is never trained here, so its task only restores."""

    quantizer_class = FastPlusQuantizer

    @classmethod
    def restore(cls, saved: SavedForm) -> Tokenizer:
        if saved.details["quantizer"] is not None:
            return super().restore(saved)
        check_keys(saved.merges, ["merges"])
        tokenizer = FastPlusTokenizer(merges=saved.merges["merges"], **saved.details["universal"])
        tokenizer.export_options = dict(saved.details.get(processor_folder.OPTIONS_KEY, {}))
        return tokenizer
