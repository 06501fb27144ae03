"""The coalition forest's rules, one coalition and one tree at a time, in exact arithmetic."""

from fractions import Fraction
from itertools import pairwise

import numpy as np

WORD = 2**64


def splitmix(key, number):
    bits = (key + (number + 1) * 0x9E3779B97F4A7C15) % WORD
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % WORD
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % WORD
    return bits ^ bits >> 31


def best_split(bins, y, min_leaf):
    """(fall in squared error, threshold midway between the sides). The lowest threshold wins a tie."""
    best, occupied = (0, None), np.unique(bins).tolist()
    for low, high in pairwise(occupied):
        sides = y[bins <= low], y[bins > low]
        if min(map(len, sides)) >= min_leaf:
            gain = sum(Fraction(int(side.sum()) ** 2, len(side)) for side in sides)
            gain -= Fraction(int(y.sum()) ** 2, len(y))
            if gain > best[0]:
                best = gain, (low + high) // 2
    return best


def predict_tree(bins, y, test_bins, columns, key, settings):
    options = []
    for column in columns:
        gain, threshold = best_split(bins[:, column], y, settings.min_samples_leaf)
        draw = splitmix(key, column) % 2**32
        if gain > 0:
            options.append((gain if draw < settings.max_features * 2**32 else 0, -draw, column, threshold))
    predictions = np.full(len(test_bins), y.mean())
    if options and len(test_bins):
        *_, column, threshold = max(options)
        for side in (0, 1):
            rows, tested = (bins[:, column] > threshold) == side, (test_bins[:, column] > threshold) == side
            child = splitmix(splitmix(key, -2 - column), side)
            predictions[tested] = predict_tree(
                bins[rows], y[rows], test_bins[tested], columns, child, settings
            )
    return predictions


def predict_forest(bins, y, test_bins, columns, keys, settings):
    """`y` holds whole numbers."""
    trees = []
    for key in keys.tolist():
        draws = range(round(settings.max_samples * len(y)))
        rows = sorted({splitmix(~key, draw) % 2**32 * len(y) >> 32 for draw in draws})
        trees.append(predict_tree(bins[rows], y[rows], test_bins, columns, key, settings))
    return np.mean(trees, axis=0)
