"""Predictions and SHAP values of grown trees. The inner loops run along the rows, without a branch."""

import numpy as np
from numpy.typing import NDArray

from plantrank.importance.fusion.trees.growing import Trees
from plantrank.model.forest.compiling import entry_point, inlined
from plantrank.model.problem import Floats

Singles = NDArray[np.float32]

PREDICTED_ROWS = 1024  # at a time, to stay in the processor's cache
_ABOVE, _UP_TO, _SHARE = range(3)  # a leaf's bounds on a column, and the share of rows that they let through


@entry_point
def add_predictions(trees: Trees, x: Singles, leaf_of: NDArray[np.int32], predictions: Floats) -> None:
    """`x` is (columns, rows)."""
    for first in range(0, len(predictions), len(leaf_of)):
        out = predictions[first : first + len(leaf_of)]
        for tree in range(len(trees.n_leaves)):
            for i in range(len(out)):
                leaf_of[i] = 0
            for leaf in range(1, trees.n_leaves[tree]):
                values, threshold = x[trees.column[tree, leaf]][first:], trees.threshold[tree, leaf]
                parent = trees.parent[tree, leaf]
                for i in range(len(out)):
                    taken = (leaf_of[i] == parent) & (values[i] > threshold)
                    leaf_of[i] = max(leaf_of[i], np.int32(leaf * taken))
            leaf_values = trees.value[tree]
            for i in range(len(out)):
                out[i] += leaf_values[np.uint32(leaf_of[i])]


@entry_point
def add_shap_values(
    trees: Trees, x: Singles, points: Floats, boxes: Singles, product: Singles, values: Floats
) -> None:
    """`x` and `values` are (columns, rows).

    Let each column be present with chance t. A leaf then counts by a product with a factor for each column
    that bounds it: t if the row is within the bounds, plus (1 - t) times their share. A column's Shapley
    value is the integral over t of what its presence adds, a polynomial that `points` integrate exactly.
    """
    for tree in range(len(trees.n_leaves)):
        _fill_boxes(trees, tree, boxes)
        for leaf in range(trees.n_leaves[tree]):
            for point in range(points.shape[1]):
                weight = points[1, point] * trees.value[tree, leaf]
                _add_leaf(x, boxes[leaf], points[0, point], weight, product, values)


@inlined
def _fill_boxes(trees: Trees, tree: int, boxes: Singles) -> None:
    for column in range(boxes.shape[1]):
        boxes[0, column, _ABOVE], boxes[0, column, _UP_TO], boxes[0, column, _SHARE] = -np.inf, np.inf, 1
    for leaf in range(1, trees.n_leaves[tree]):
        left, right = boxes[trees.parent[tree, leaf]], boxes[leaf]
        for column in range(len(left)):
            for field in range(3):
                right[column, field] = left[column, field]
        column = trees.column[tree, leaf]
        left[column, _UP_TO] = right[column, _ABOVE] = trees.threshold[tree, leaf]
        left[column, _SHARE] *= 1 - trees.share[tree, leaf]
        right[column, _SHARE] *= trees.share[tree, leaf]


@inlined
def _add_leaf(x: Singles, box: Singles, t: float, weight: float, product: Singles, values: Floats) -> None:
    for i in range(len(product)):
        product[i] = weight
    for column in range(len(box)):
        above, up_to, share = box[column, _ABOVE], box[column, _UP_TO], box[column, _SHARE]
        if share < 1:
            inside, outside = np.float32(share * (1 - t) + t), np.float32(share * (1 - t))
            for i in range(len(product)):
                product[i] *= inside if (x[column, i] > above) & (x[column, i] <= up_to) else outside
    for column in range(len(box)):
        above, up_to, share = box[column, _ABOVE], box[column, _UP_TO], box[column, _SHARE]
        if share < 1:  # take the column's own factor out again, and put in what its presence adds
            inside, outside = np.float32((1 - share) / (share * (1 - t) + t)), np.float32(-1 / (1 - t))
            for i in range(len(product)):
                is_inside = (x[column, i] > above) & (x[column, i] <= up_to)
                values[column, i] += product[i] * (inside if is_inside else outside)
