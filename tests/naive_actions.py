"""Set-BPE, flat BPE, the quantizer and FAST, as literally as they can be written. Imports nothing from `workbench`.

Episodes are lists of full-width rows, with -1 where absent. A rule is (left, right, offset), and its offset
is 0 in flat BPE and in Set-BPE's spatial phase. `dims` lists the active dimensions in rising order.
"""

import math
from collections import Counter
from itertools import combinations, pairwise


def action_atoms(episode, bins):
    return [[sum(bins[:dim]) + value for dim, value in enumerate(row) if value >= 0] for row in episode]


def action_cells(bins):
    """The (dimension, value) of each atom."""
    return [(dim, value) for dim, n_bins in enumerate(bins) for value in range(n_bins)]


def action_ranked(counts, banned):
    """(rule, count), best first."""
    found = [(rule, count) for rule, count in counts.items() if count and rule not in banned]
    return sorted(found, key=lambda item: (-item[1], item[0]))


def action_rows(covered, bins, dims):
    """The episode that {(step, dimension): value} makes, or None unless that is whole steps."""
    n_steps = len(covered) // len(dims)
    if not covered or covered.keys() != {(step, dim) for step in range(n_steps) for dim in dims}:
        return None
    return [[covered.get((step, dim), -1) for dim in range(len(bins))] for step in range(n_steps)]


def action_decode(lay, ids, bins, rules, dims):
    """`lay` is `flat_lay` or `set_lay`. Returns None for a stream that must be refused."""
    return action_rows(lay(ids, bins, rules, dims) or {}, bins, dims)


def action_mask(lay, prefix, bins, rules, dims, horizon):
    laid = [lay([*prefix, id], bins, rules, dims) for id in range(sum(bins) + len(rules))]
    return [covered is not None and all(step < horizon for step, _ in covered) for covered in laid]


def flat_tokens(bins, rules):
    """The (dimension, value) cells of each token."""
    tokens = [[cell] for cell in action_cells(bins)]
    for left, right, _ in rules:
        tokens.append(tokens[left] + tokens[right])
    return tokens


def flat_encode(episode, bins, rules):
    ids = [atom for row in action_atoms(episode, bins) for atom in row]
    for made, (left, right, _) in enumerate(rules, sum(bins)):
        at = 0
        while at < len(ids):
            if ids[at : at + 2] == [left, right]:
                ids[at : at + 2] = [made]
            at += 1
    return ids


def flat_counts(episodes, bins, lookahead, rules):
    """Every rule that could come next, with its count."""
    tokens = flat_tokens(bins, rules)
    return Counter(
        (left, right, 0)
        for episode in episodes
        for left, right in pairwise(flat_encode(episode, bins, rules))
        if len(tokens[left] + tokens[right]) <= lookahead * len(bins)
    )


def flat_lay(ids, bins, rules, dims):
    """{(step, dimension): value} for a prefix, or None if it is refused."""
    tokens, covered = flat_tokens(bins, rules), {}
    for at, (dim, value) in enumerate(cell for id in ids for cell in tokens[id]):
        if dim != dims[at % len(dims)]:
            return None
        covered[at // len(dims), dim] = value
    return covered


def set_tokens(bins, rules):
    """The sorted (time offset, dimension, value) cells of each token."""
    tokens = [[(0, *cell)] for cell in action_cells(bins)]
    for left, right, offset in rules:
        tokens.append(sorted(tokens[left] + [(time + offset, dim, value) for time, dim, value in tokens[right]]))
    return tokens


def set_replace(rows, rule, made):
    """Apply a rule to rows that are sets of tokens, in place. Returns how often it fired."""
    left, right, offset = rule
    n_replaced = 0
    for step in range(len(rows) - offset):
        if left in rows[step] and right in rows[step + offset]:
            rows[step].remove(left)
            rows[step + offset].remove(right)
            rows[step].add(made)
            n_replaced += 1
    return n_replaced


def set_rows(episode, bins, rules):
    rows = list(map(set, action_atoms(episode, bins)))
    for made, rule in enumerate(rules, sum(bins)):
        set_replace(rows, rule, made)
    return rows


def set_encode(episode, bins, rules):
    tokens = set_tokens(bins, rules)
    return [id for row in set_rows(episode, bins, rules) for id in sorted(row, key=lambda id: tokens[id][0][1])]


def set_spatial_counts(episodes, bins, spatial_vocab_size, rules):
    if sum(bins) + len(rules) >= spatial_vocab_size or any(offset for _, _, offset in rules):
        return Counter()
    rows = [row for episode in episodes for row in set_rows(episode, bins, rules)]
    return Counter((low, high, 0) for row in rows for low, high in combinations(sorted(row), 2))


def set_temporal_counts(episodes, bins, lookahead, rules):
    tokens, gains = set_tokens(bins, rules), Counter()
    for episode in episodes:
        rows = set_rows(episode, bins, rules)
        for rule in {
            (left, right, later - step)
            for step, later in combinations(range(len(rows)), 2)
            for left in rows[step]
            for right in rows[later]
            if later - step + tokens[right][-1][0] < lookahead
        }:
            gains[rule] += set_replace(list(map(set, rows)), rule, None)
    return gains


def set_lay(ids, bins, rules, dims):
    """{(step, dimension): value} for a prefix, or None if it is refused."""
    tokens, covered, step = set_tokens(bins, rules), {}, 0
    for id in ids:
        while all((step, dim) in covered for dim in dims):
            step += 1
        if tokens[id][0][1] != min(dim for dim in dims if (step, dim) not in covered):
            return None
        for time, dim, value in tokens[id]:
            if dim not in dims or (step + time, dim) in covered:
                return None
            covered[step + time, dim] = value
    return covered


def action_quantize(values, levels, order, start):
    """The cells and the reconstruction of one dimension."""
    cells, reconstructed, velocity = [], [start], 0.0
    for value in values:
        predicted = [0.0, reconstructed[-1], reconstructed[-1] + velocity][order]
        cells.append(min(range(len(levels)), key=lambda cell: abs(value - predicted - levels[cell])))
        reconstructed.append(predicted + levels[cells[-1]])
        velocity += levels[cells[-1]]
    return cells, reconstructed[1:]


def action_cosines(n_steps):
    """The orthonormal DCT-II, as rows by frequency."""
    return [
        [math.sqrt((2 if k else 1) / n_steps) * math.cos(math.pi * k * (t + 0.5) / n_steps) for t in range(n_steps)]
        for k in range(n_steps)
    ]
