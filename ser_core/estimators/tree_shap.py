"""Exact path-dependent TreeSHAP (Lundberg et al., 2020), for all classes in one traversal.

It gives the values of `shap.TreeExplainer` faster, and also supports multiclass gradient boosting
and AdaBoost.

A leaf with value v contributes to feature i the amount v (o_i - z_i) times the integral over t in
[0, 1] of the product of z_j + (o_j - z_j) t over the other features j on its path. The zero
fraction z is the fraction of training rows that satisfy a feature's splits; the one fraction o is
1 if the explained row does, else 0. The integrand is a polynomial, so Gauss-Legendre quadrature is
exact, and partial products and sums are shared along the tree.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numba import njit

_LANE_COUNT = 64  # Rows per block; the innermost loops are vectorized over them.


def compute_tree_shap(
    trees: Iterable[tuple[Any, np.ndarray]], rows: np.ndarray, class_count: int
) -> np.ndarray:
    """Return SHAP values summed over trees, shape (n_samples, n_features, class_count).

    Parameters
    ----------
    trees
        Pairs of a scikit-learn `tree_` and its node values, shape (n_nodes, class_count).
    rows
        Inputs to explain, shape (n_samples, n_features).
    class_count
        Number of outputs of each tree.
    """
    row_count, feature_count = rows.shape
    padded = np.pad(rows.astype(np.float32), ((0, -row_count % _LANE_COUNT), (0, 0)))
    blocks = padded.reshape(-1, _LANE_COUNT, feature_count).transpose(0, 2, 1).copy()
    values = np.zeros((len(blocks), feature_count, class_count, _LANE_COUNT), np.float32)
    for tree, node_values in trees:
        point_count = max(1, (min(tree.max_depth, feature_count) + 1) // 2)
        points, weights = _compute_quadrature(point_count)
        _accumulate_tree(
            np.column_stack([tree.children_left, tree.children_right]),
            tree.feature.copy(),
            tree.threshold.copy(),
            tree.weighted_n_node_samples.copy(),
            np.ascontiguousarray(node_values, np.float32),
            tree.max_depth,
            points,
            weights,
            blocks,
            values,
        )
    row_values = values.transpose(0, 3, 1, 2).reshape(len(padded), feature_count, class_count)
    return row_values[:row_count].astype(float)


@cache
def _compute_quadrature(point_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `point_count` Gauss-Legendre points and weights for the interval [0, 1]."""
    points, weights = np.polynomial.legendre.leggauss(point_count)
    return (points + 1) / 2, weights / 2


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _accumulate_tree(
    children: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    covers: np.ndarray,
    node_values: np.ndarray,
    max_depth: int,
    points: np.ndarray,
    weights: np.ndarray,
    blocks: np.ndarray,
    values: np.ndarray,
) -> None:
    """Add one tree's SHAP values for `blocks` to `values`, by iterative depth-first traversal.

    Arrays indexed by depth describe the edge into the path's node at that depth. `previous_*`
    refers to the last earlier edge that splits on the same feature, or to the root if none does.
    """
    level_count = max_depth + 1
    class_count = node_values.shape[1]
    lane_count = blocks.shape[2]

    # Most subtrees contain few classes; the others are skipped.
    has_class = node_values != 0
    for node in range(len(children) - 1, -1, -1):
        left, right = children[node]
        if left >= 0:
            for label in range(class_count):
                has_class[node, label] = has_class[left, label] or has_class[right, label]

    path = np.zeros(level_count, np.int64)
    visit_counts = np.zeros(level_count, np.int64)
    previous_depths = np.zeros(level_count, np.int64)
    zero_fractions = np.ones(level_count)
    one_fractions = np.ones((level_count, lane_count), np.float32)
    products = np.ones((level_count, len(points), lane_count), np.float32)
    subtree_sums = np.zeros((level_count, class_count, len(points), lane_count), np.float32)

    for block in range(len(blocks)):
        depth = 0
        visit_counts[0] = 0
        while depth > 0 or (visit_counts[0] < 2 and children[0, 0] >= 0):
            node = path[depth]
            is_leaf = children[node, 0] < 0

            if not is_leaf and visit_counts[depth] < 2:
                # Descend: replace the split feature's factor in the product.
                side = visit_counts[depth]
                feature = features[node]
                child = children[node, side]
                visit_counts[depth] += 1
                depth += 1
                path[depth] = child
                visit_counts[depth] = 0
                previous_depth = 0
                for level in range(1, depth):
                    if features[path[level - 1]] == feature:
                        previous_depth = level
                previous_depths[depth] = previous_depth
                previous_z = zero_fractions[previous_depth]
                z = previous_z * covers[child] / covers[node]
                zero_fractions[depth] = z
                ones = one_fractions[depth]
                previous_ones = one_fractions[previous_depth]
                column = blocks[block, feature]
                for lane in range(lane_count):
                    follows_edge = (column[lane] > thresholds[node]) == side
                    ones[lane] = previous_ones[lane] if follows_edge else np.float32(0)
                for point, t in enumerate(points):
                    previous_factor = previous_z + (1 - previous_z) * t
                    # The row satisfies every split on the feature, first fails here, or failed
                    # at an earlier edge.
                    pass_ratio = np.float32((z + (1 - z) * t) / previous_factor)
                    fail_ratio = np.float32(z * (1 - t) / previous_factor)
                    earlier_fail_ratio = np.float32(z / previous_z)
                    source = products[depth - 1, point]
                    target = products[depth, point]
                    for lane in range(lane_count):
                        target[lane] = source[lane] * (
                            ones[lane] * (pass_ratio - fail_ratio)
                            + previous_ones[lane] * (fail_ratio - earlier_fail_ratio)
                            + earlier_fail_ratio
                        )
                continue

            # Ascend: attribute the subtree to the parent's feature, and add it to the parent's sum.
            z = zero_fractions[depth]
            previous_z = zero_fractions[previous_depths[depth]]
            ones = one_fractions[depth]
            previous_ones = one_fractions[previous_depths[depth]]
            parent = path[depth - 1]
            for label in range(class_count):
                if not has_class[node, label]:
                    continue
                totals = values[block, features[parent], label]
                scale = node_values[node, label] if is_leaf else np.float32(1)
                # 1 if the parent's sum holds the left subtree's terms; 0 if it is stale.
                carry = np.float32(
                    visit_counts[depth - 1] == 2 and has_class[children[parent, 0], label]
                )
                for point, t in enumerate(points):
                    term = (1 - z) / (z + (1 - z) * t)
                    previous_term = (1 - previous_z) / (previous_z + (1 - previous_z) * t)
                    weight = np.float32(weights[point] * (term + 1 / (1 - t))) * scale
                    previous_weight = (
                        np.float32(weights[point] * (-1 / (1 - t) - previous_term)) * scale
                    )
                    source = (
                        products[depth, point] if is_leaf else subtree_sums[depth, label, point]
                    )
                    target = subtree_sums[depth - 1, label, point]
                    for lane in range(lane_count):
                        totals[lane] += source[lane] * (
                            ones[lane] * weight + previous_ones[lane] * previous_weight
                        )
                        target[lane] = carry * target[lane] + scale * source[lane]
            depth -= 1
