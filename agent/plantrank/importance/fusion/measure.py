"""The `fused` measure: one share per player, with its interval and an account of how it was reached."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from plantrank.config.method import Preset
from plantrank.errors import DataError, UsageError
from plantrank.importance.fusion.agreement import AGREED, measure_agreement
from plantrank.importance.fusion.evidence import Evidence, gather_evidence
from plantrank.importance.fusion.scales import effect_shares, face_shares, min_max_scaled, shares
from plantrank.importance.fusion.strategies import RANK_TESTS, STRATEGIES, cell_weights, fuse, rate_votes
from plantrank.importance.fusion.training import skill_weights
from plantrank.importance.fusion.vectors import METHODS
from plantrank.importance.intervals import jackknife_margin, leave_one_out
from plantrank.model.problem import Floats, Importance, Problem
from plantrank_reports.result import FusionDetail


@dataclass(frozen=True)
class FusedImportance(Importance):
    """The values sum to 1, and `r2` is the best model's held-out skill."""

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
    by_effect = preset == "plant" or strategy == "weighted"
    scale = effect_shares if by_effect else min_max_scaled
    scaled = np.stack([scale(vector) for vector in evidence.vectors.values()], axis=1)
    vectors = scaled[0]  # the rest leave out one block each
    reasons = _reasons_to_leave_out(evidence, vectors, strategy)
    fused, weights = _apply(strategy, scaled, _vector_weights(evidence, reasons, strategy))
    informed = bool(fused[0].any())
    fused = np.where(fused.any(axis=1, keepdims=True), shares(fused), 1 / len(evidence.players))
    values, without_block = fused[0], fused[1:]
    at_face = [face_shares(vector)[0] for vector in evidence.vectors.values()] if by_effect else vectors
    margin = _margin(without_block, values, shares(np.array(at_face)), weights) if informed else 1.0
    low, high = np.maximum(values - margin, 0), np.minimum(values + margin, 1)
    detail = _detail(evidence, strategy, vectors, weights, reasons, informed)
    return FusedImportance(values, low, high, max(evidence.skill.values()), detail)


def _apply(strategy: str | Callable, scaled: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each of the matrices fused, and the weights that the vectors had in the end."""
    if callable(strategy):
        return np.array([np.maximum(fuse(matrix, strategy, weights), 0) for matrix in scaled]), weights
    # The choice of values is made once: a rank that flips with one block would swamp the interval.
    cells = cell_weights(scaled[0], strategy if strategy in STRATEGIES else "mean", weights)
    return (cells * scaled).sum(axis=1), cells.mean(axis=1)


def _detail(
    evidence: Evidence,
    strategy: str | Callable,
    vectors: Floats,
    weights: Floats,
    reasons: list[str | None],
    informed: bool,
) -> FusionDetail:
    names = [f"{model}/{method}" for model, method in evidence.vectors]
    agreement = measure_agreement(shares(vectors), weights) if informed else None
    discarded = {
        name: reason or "the strategy rejected it as unlike the other vectors"
        for name, reason, weight in zip(names, reasons, weights, strict=True)
        if weight == 0
    }
    return FusionDetail(
        strategy=_strategy_used(strategy, vectors[[reason is None for reason in reasons]]),
        vectors={name: _named(evidence.players, row) for name, row in zip(names, vectors, strict=True)},
        skill=evidence.skill,
        weights=_named(names, weights),
        discarded=evidence.failures | discarded,
        agreement=agreement.overall if agreement else None,
        agreed=agreement.overall >= AGREED if agreement else informed,
        player_agreement=_named(evidence.players, agreement.by_player) if agreement else {},
    )


def _strategy_used(strategy: str | Callable, vectors: Floats) -> str:
    if callable(strategy):
        return getattr(strategy, "__name__", type(strategy).__name__)
    if strategy in RANK_TESTS and not rate_votes(vectors, strategy).any():
        return f"mean, as {strategy} rejected every vector"
    return strategy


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
        "it found no effect of any tag": [not vector.any() for vector in vectors],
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
        by_model = skill_weights(np.array([evidence.skill[name] for name in models]))
        weights[used] = (by_model / counts)[model_of]
    return shares(weights)


def _margin(without_block: Floats, values: Floats, vectors: Floats, weights: Floats) -> Floats:
    """Half of the 95% interval, from the variation over time and how far the vectors lie from the values."""
    stretches = leave_one_out(without_block.T) / leave_one_out(np.ones(len(without_block)))
    over_time = (len(without_block) - 1) * jackknife_margin(stretches)  # as the blocks' pseudo-values give it
    between_vectors = np.sqrt(weights @ (vectors - values) ** 2)
    return np.hypot(over_time, 1.96 * between_vectors)


def _named(names: Sequence[str], values: Floats) -> dict[str, float]:
    return {name: float(value) for name, value in zip(names, values, strict=True)}
