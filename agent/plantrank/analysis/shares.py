"""Rankings set beside each other."""

import numpy as np

from plantrank.model.problem import Floats, Indices


def ranks(values: Floats) -> Indices:
    """1 for the largest. Equal values keep their order, and NaN comes last."""
    return np.argsort(np.argsort(-values, kind="stable")) + 1


def kendall_tau(before: Floats, after: Floats) -> float | None:
    one, other = (np.sign(values[:, None] - values) for values in (before, after))
    untied = np.sqrt(np.abs(one).sum() * np.abs(other).sum())
    return float((one * other).sum() / untied) if untied else None


def ndcg(before: Floats, after: Floats) -> float | None:
    """How much of the earlier importance the new order keeps near its top: the cloud vendors' score."""
    gain = np.maximum(before, 0)
    best = (gain / np.log2(ranks(before) + 1)).sum()
    return float((gain / np.log2(ranks(after) + 1)).sum() / best) if best else None
