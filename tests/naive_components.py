"""ActionCodec2's components by brute force, with SciPy's rotations. A component is its mapping in `config.yaml`."""

from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation


def quantize(component, levels, actions):
    """The cells and the reconstruction, both `[steps, dimensions]`, of a chunk that begins at rest at zero."""
    transform = component["input_transform"]
    scale = np.float32(transform["scale"])
    values = np.float32(actions) * scale
    if transform["clip"]:
        ends = component["constraints"][f"order_{component['input_order']}"]
        values = np.clip(values, np.float32(ends["min"]), np.float32(ends["max"]))
    if component["space"] == "so3":
        cells, decoded = _turns(component, levels, np.float64(values))
    else:
        columns = [_line(component, own, column) for own, column in zip(levels, values.T, strict=True)]
        cells, decoded = (np.transpose(part) for part in zip(*columns, strict=True))
    return np.array(cells), decoded / scale


def _line(component, levels, values):
    order = component["primitive_order"]
    number = np.float64 if order == 2 else np.float32
    levels, values = levels.astype(number), values.astype(number)
    limit = np.float32(component["distortion_limit"]) + np.float32(2.0**-20 if order == 1 else 0)
    for _ in range(component["input_order"]):
        values = values.cumsum()
    position = velocity = number(0)
    heading = 0
    cells, positions = [], []
    for value in values:
        misses = np.abs((value - (position + velocity) if order else value) - levels)
        allowed = np.ones(len(levels), bool)
        onward = (misses <= limit) & (np.sign(levels) * heading >= 0)
        if component["primitive_selection"] == "smooth" and onward.any():
            allowed = onward
        cell = np.where(allowed, misses, np.inf).argmin()
        heading = np.sign(levels[cell]) or heading
        if order == 2:
            velocity += levels[cell]
        position = (levels[cell], position + levels[cell], position + velocity)[order]
        if order == 1 and (ends := component["constraints"].get("order_0")):
            position = np.clip(position, number(ends["min"]), number(ends["max"]))
        cells.append(cell)
        positions.append(position)
    for _ in range(component["input_order"]):
        positions = np.diff(positions, prepend=0)
    return cells, positions


def rotations(component, values):
    is_euler = component["representation"] == "euler_xyz"
    return Rotation.from_euler("xyz", values) if is_euler else Rotation.from_rotvec(values)


def written(component, turns):
    return turns.as_euler("xyz") if component["representation"] == "euler_xyz" else turns.as_rotvec()


def then(component, first, turn):
    return turn * first if component["multiplication"] == "left" else first * turn


def path_of(component, values):
    """The orientations that a chunk leads to."""
    path = list(rotations(component, values))
    for step in range(1, len(path) * component["input_order"]):
        path[step] = then(component, path[step - 1], path[step])
    return Rotation.concatenate(path)


def _turns(component, levels, values):
    limit, selection = component["distortion_limit"], component["primitive_selection"]
    zeros = np.array([list(own).index(0) for own in levels])
    longest = np.inf
    if component["primitive_order"] == 2:
        ends = component["constraints"]["order_2"]
        corner = max(-ends["min"], ends["max"])
        longest = min(np.pi, corner * (3 if component["representation"] == "euler_xyz" else 3**0.5) + 3 * limit)

    def vector_of(cells):
        vector = np.array([own[cell] for own, cell in zip(levels, cells, strict=True)])
        return vector * min(1, longest / (np.linalg.norm(vector) or 1))

    reached = spin = Rotation.identity()
    heading, chosen = np.zeros(3), tuple(zeros)
    all_cells, decoded = [], []
    for wanted in path_of(component, values):
        if component["primitive_order"] == 1:
            spin = Rotation.identity()
        missing = then(component, spin.inv(), then(component, reached.inv(), wanted)).as_rotvec()
        misses = [np.abs(own - part) for own, part in zip(levels, missing, strict=True)]
        nearest = tuple(own.argmin() for own in misses)
        tried = list(product(*(np.flatnonzero(own <= max(2 * limit, own.min())) for own in misses)))
        vectors = np.array([vector_of(cells) for cells in tried])
        outcomes = then(component, reached, then(component, spin, Rotation.from_rotvec(vectors)))
        ranked = []
        for cells, vector, error in zip(tried, vectors, (outcomes.inv() * wanted).magnitude(), strict=True):
            sizes = np.abs(cells - zeros)
            reverses = vector @ heading < -1e-15
            if error <= limit and selection == "smooth":
                ranked.append((reverses, error, cells))
            if error <= limit and selection == "momentum_lazy":
                ranked.append((cells != chosen, reverses, np.count_nonzero(sizes), sizes.sum(), error, cells))
        chosen = min(ranked)[-1] if ranked else nearest
        vector = vector_of(chosen)
        heading = vector if vector.any() else heading
        spin = then(component, spin, Rotation.from_rotvec(vector))
        reached = then(component, reached, spin)
        all_cells.append(chosen)
        decoded.append(spin if component["input_order"] else reached)
    return all_cells, written(component, Rotation.concatenate(decoded))
