"""The `fused` measure: one share per player, with its interval and an account of how it was reached."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import stats

from plantrank.config.method import Preset
from plantrank.errors import DataError, UsageError
from plantrank.importance.fusion.agreement import AGREED, measure_agreement
from plantrank.importance.fusion.evidence import Evidence, gather_evidence
from plantrank.importance.fusion.scales import effect_shares, min_max_scaled, shares
from plantrank.importance.fusion.strategies import RANK_TESTS, STRATEGIES, cell_weights, fuse, rate_votes
from plantrank.importance.fusion.training import skill_weights
from plantrank.importance.fusion.vectors import METHODS
from plantrank.importance.problem import Floats, Importance, Problem
from plantrank_reports.result import FusionDetail

LONG_BLOCKS = 10


@dataclass(frozen=True)
class FusedImportance(Importance):
    """The values sum to 1, and `r2` is the best model's held-out skill."""

    blocks: Floats  # (blocks, players): jackknife pseudo-values in time order, whose mean is `values`
    detail: FusionDetail


def measure_fused(
    problem: Problem,
    *,
    preset: Preset,
    strategy: str | Callable,
    rows: Literal["held_out", "training"],
    models: Mapping[str, Any] | None = None,
    methods: Mapping[str, Callable] | None = None,
    seed: int,
    n_jobs: int,
) -> FusedImportance:
    """`strategy` is a strategy's name, a function, or a method's name for the mean of that method alone."""
    models, methods = models or {}, methods or {}
    _check_choices(strategy, models, methods)
    evidence = gather_evidence(
        problem, preset=preset, rows=rows, models=models, methods=methods, seed=seed, n_jobs=n_jobs
    )
    return fuse_evidence(evidence, strategy, preset)


def fuse_evidence(evidence: Evidence, strategy: str | Callable, preset: Preset) -> FusedImportance:
    _require_vectors(evidence, strategy)
    scale = min_max_scaled if preset == "paper" and strategy != "weighted" else effect_shares
    scaled = np.stack([scale(vector) for vector in evidence.vectors.values()], axis=1)
    vectors = scaled[0]  # the rest leave out one block each
    names = [f"{model}/{method}" for model, method in evidence.vectors]
    reasons = _reasons_to_leave_out(evidence, vectors, strategy)
    weights = _vector_weights(evidence, reasons, strategy)
    outvoted = False
    if callable(strategy):
        fused = np.array([np.maximum(fuse(matrix, strategy, weights), 0) for matrix in scaled])
    else:
        if strategy in RANK_TESTS:
            outvoted = not rate_votes(vectors[weights > 0], strategy).any()
        cells = cell_weights(vectors, strategy if strategy in STRATEGIES else "mean", weights)
        fused = (cells * scaled).sum(axis=1)
        weights = cells.mean(axis=1)
    fused = np.where(fused.any(axis=1, keepdims=True), shares(fused), 1 / len(evidence.players))
    values, blocks = fused[0], fused[0] - (len(fused) - 2) * (fused[1:] - fused[1:].mean(axis=0))

    informed = bool(vectors[weights > 0].any())
    margin = _margin(blocks, shares(vectors), weights) if informed else 1.0
    overall, by_player = (informed and measure_agreement(shares(vectors), weights)) or (None, ())
    discarded = {
        name: reason or "the strategy rejected it as unlike the other vectors"
        for name, reason, weight in zip(names, reasons, weights, strict=True)
        if weight == 0
    }
    detail = FusionDetail(
        strategy=strategy if isinstance(strategy, str) else getattr(strategy, "__name__", "custom"),
        vectors={name: _named(evidence.players, row) for name, row in zip(names, vectors, strict=True)},
        skill=evidence.skill,
        weights=_named(names, weights),
        discarded=evidence.failures | discarded,
        agreement=overall,
        agreed=informed and (overall is None or overall >= AGREED),
        player_agreement=_named(evidence.players, by_player),
    )
    low, high = np.maximum(values - margin, 0), np.minimum(values + margin, 1)
    return FusedImportance(values, low, high, max(evidence.skill.values()), blocks, detail)


def _check_choices(strategy: Any, models: Mapping[str, Any], methods: Mapping[str, Callable]) -> None:
    for argument, given in (("models", models), ("methods", methods)):
        if not isinstance(given, Mapping) or not all(
            isinstance(key, str) and "/" not in key for key in given
        ):
            raise UsageError(f"{argument} must be a dict whose keys are names, without a slash.")
    choices = [*STRATEGIES, *METHODS, *methods]
    if not callable(strategy) and strategy not in choices:
        raise UsageError(f"There is no fusion strategy {strategy!r}. Choose from {', '.join(choices)}.")


def _takes(strategy: str | Callable, method: str) -> bool:
    return callable(strategy) or strategy in STRATEGIES or strategy == method


def _require_vectors(evidence: Evidence, strategy: str | Callable) -> None:
    if not any(_takes(strategy, method) for _, method in evidence.vectors):
        causes = "".join(f" {name}: {reason}." for name, reason in evidence.failures.items())
        raise DataError(f"There is no importance vector to fuse.{causes}")


def _reasons_to_leave_out(evidence: Evidence, vectors: Floats, strategy: str | Callable) -> list[str | None]:
    """For each vector. A fault that all remaining vectors share is overlooked, so there is an answer."""
    faults = {
        f"only {strategy} was asked for": [not _takes(strategy, method) for _, method in evidence.vectors],
        "it found no effect of any tag": ~vectors.any(axis=1),
        "its model predicts held-out rows no better than their mean": [
            evidence.skill[model] <= 0 for model, _ in evidence.vectors
        ],
    }
    reasons: list[str | None] = [None] * len(vectors)
    for reason, faulty in faults.items():
        marked = [old or (reason if bad else None) for old, bad in zip(reasons, faulty, strict=True)]
        if None in marked:
            reasons = marked
    return reasons


def _vector_weights(evidence: Evidence, reasons: list[str | None], strategy: str | Callable) -> Floats:
    """Equal, or under `weighted` each model's weight, divided among its vectors."""
    used = np.array([reason is None for reason in reasons])
    weights = used.astype(np.float64)
    if strategy == "weighted":
        models, model_of, counts = np.unique(
            np.array([model for model, _ in evidence.vectors])[used], return_inverse=True, return_counts=True
        )
        weights[used] = (skill_weights(np.array([evidence.skill[name] for name in models])) / counts)[
            model_of
        ]
    return shares(weights)


def _margin(blocks: Floats, vectors: Floats, weights: Floats) -> Floats:
    """Half of the 95% interval, from the variation over time and the disagreement between vectors."""
    # Neighbouring blocks of slow tags are alike, which only longer blocks reveal.
    long_blocks = np.array(
        [part.mean(axis=0) for part in np.array_split(blocks, min(LONG_BLOCKS, len(blocks)))]
    )
    over_time = np.maximum(*(part.var(axis=0, ddof=1) / len(part) for part in (blocks, long_blocks)))
    between_vectors = weights @ (vectors - weights @ vectors) ** 2
    return stats.t.ppf(0.975, len(long_blocks) - 1) * np.sqrt(over_time + between_vectors)


def _named(names: Any, values: Any) -> dict[str, float]:
    return {name: float(value) for name, value in zip(names, values, strict=False)}
