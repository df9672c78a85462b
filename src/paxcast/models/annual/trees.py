"""Thousands of regression trees on a few dozen rows, grown together level by level.

Tuning one hub's forest takes some 30,000 trees. A general library spends far longer starting each than growing it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

NODE_SIZE = 5


@dataclass(frozen=True)
class Trees:
    """Arrays by node. The first nodes are the roots; a right child follows its left; a leaf has `left` 0."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    value: np.ndarray

    def predict(self, rows: np.ndarray, roots: np.ndarray, row: np.ndarray) -> np.ndarray:
        """What the tree at each of `roots` gives for the matching `row` of `rows`."""
        shape = np.broadcast_shapes(roots.shape, row.shape)
        node, row = (np.broadcast_to(part, shape).flatten() for part in (roots, row))
        moving = np.flatnonzero(self.left[node])
        while len(moving):
            at = node[moving]
            node[moving] = at = self.left[at] + (rows[row[moving], self.feature[at]] > self.threshold[at])
            moving = moving[self.left[at] > 0]
        return self.value[node].reshape(shape)


def grow(x: np.ndarray, y: np.ndarray, bags: np.ndarray, per_split: int, random: np.random.Generator) -> Trees:
    """One unpruned CART tree for each column of `bags`, which says how often each row was drawn.

    A node of more than NODE_SIZE draws takes the best cut among `per_split` features drawn afresh.
    """
    order = x.argsort(axis=0, kind="stable")
    ordered = np.take_along_axis(x, order, axis=0)
    # Only the last of a run of equal values can be cut after.
    cuttable = (ordered[1:] > ordered[:-1]).astype(np.float32)
    ordered_y = ((y - y.mean()) / (y.std() or 1)).astype(np.float32)[order]
    levels, made, weight = [], 0, bags.astype(np.float32)
    while count := weight.shape[1]:
        made += count
        size = weight.sum(axis=0)
        feature, threshold, left = np.zeros(count, np.int32), np.zeros(count), np.zeros(count, np.int32)
        levels.append((feature, threshold, left, y @ weight / size))
        nodes = np.flatnonzero(size > NODE_SIZE)
        if not len(nodes):
            break
        weight, each = weight.take(nodes, axis=1), np.arange(len(nodes))
        tried = random.random((len(nodes), x.shape[1]), np.float32).argsort(axis=1)[:, :per_split].T.copy()

        draws = weight.ravel().take((order * len(nodes)).take(tried, axis=1) + each)  # row, feature tried, node
        sums = draws * ordered_y.take(tried, axis=1)
        for row in range(1, len(y)):  # several times quicker than cumsum along this axis
            draws[row] += draws[row - 1]
            sums[row] += sums[row - 1]
        balance = draws[:-1] * (draws[-1] - draws[:-1])
        gain = (sums[:-1] - draws[:-1] * (sums[-1] / draws[-1])) ** 2 / np.maximum(balance, 1)
        gain *= cuttable.take(tried, axis=1)
        pick = gain.max(axis=0).argmax(axis=0)
        gain = gain.reshape(len(gain), -1).take(pick * len(nodes) + each, axis=1)
        splits = gain.max(axis=0) > 1e-10
        chosen, cut = tried[pick, each][splits], gain.argmax(axis=0)[splits]

        nodes, weight, column = nodes[splits], weight.compress(splits, axis=1), x.take(chosen, axis=1)
        low = weight * (column <= ordered[cut, chosen])
        high = weight - low
        feature[nodes], left[nodes] = chosen, made + 2 * np.arange(len(nodes))
        below, above = np.where(low > 0, column, -np.inf).max(axis=0), np.where(high > 0, column, np.inf).min(axis=0)
        threshold[nodes] = (below + above) / 2
        weight = np.stack([low, high], axis=2).reshape(len(y), -1)
    return Trees(*(np.concatenate(part) for part in zip(*levels, strict=True)))
