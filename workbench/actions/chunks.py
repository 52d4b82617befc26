"""Whole episodes through a quantizer, in chunks of its horizon."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from workbench.actions.episodes import Chunk, episodes_by_name
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.quantizers.grid import Grid
from workbench.actions.robot.declaring import as_borne_out
from workbench.actions.robot.robot import Robot
from workbench.support.arrays import Array


class Trip(NamedTuple):
    """All recorded steps after encoding and decoding."""

    reconstructed: Array  # with angles and quaternions written as near to the recording as they can be
    distances: Array  # by step and dimension, in each kind's own measure
    n_clipped: Array  # by dimension


def chunks_for(grid: Grid, episodes: object) -> Iterator[Chunk]:
    """The chunks have the grid's horizon, and their dimensions are in its order."""
    return episodes_by_name(grid.names, episodes).chunks(grid.horizon)


def quantized_chunks(quantizer: BaseQuantizer, episodes: object) -> Iterator[tuple[Chunk, Array, Array]]:
    """Each chunk at the quantizer's horizon, its cells, and which of its values had to be clipped."""
    for chunk in chunks_for(quantizer.grid, episodes):
        yield chunk, *quantizer.grid.quantize(chunk.actions, chunk.start)


def round_trip(quantizer: BaseQuantizer, episodes: object) -> Trip:
    outcomes = quantized_chunks(quantizer, episodes)
    decoded = ((chunk, quantizer.dequantize(cells, chunk.start), overflows) for chunk, cells, overflows in outcomes)
    return trip_of(quantizer.grid.robot, decoded)


def trip_of(robot: Robot, outcomes: Iterable[tuple[Chunk, Array, Array]]) -> Trip:
    """From each chunk, what it decoded to, and which of its values were clipped."""
    outcomes = list(outcomes)
    if robot.angles or robot.rotations:
        robot = as_borne_out(robot, np.concatenate([chunk.actions for chunk, _, _ in outcomes]))
    reconstructed, distances = [], []
    n_clipped = np.zeros(robot.n_dims, np.int64)
    for chunk, decoded, overflows in outcomes:
        recorded, decoded = chunk.actions[: chunk.n_steps], decoded[: chunk.n_steps]
        reconstructed.append(robot.aligned(decoded, recorded))
        distances.append(robot.distances(decoded, recorded))
        n_clipped += overflows.sum(axis=0)
    return Trip(np.concatenate(reconstructed), np.concatenate(distances), n_clipped)
