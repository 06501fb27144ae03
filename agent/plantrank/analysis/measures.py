"""Runs the measures that were asked for on one problem, and scores their repeats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plantrank.analysis.shares import ranks
from plantrank.config.method import Measure, MethodSettings
from plantrank.importance.shapley.measure import held_out_r2, measure_shapley, measure_svim
from plantrank.model.folds import Split, blocked_folds, random_split
from plantrank.model.forest import ForestSettings
from plantrank.model.problem import Flags, Floats, Importance, Problem
from plantrank_reports.result import SHAPLEY_MEASURES, Score

# Five folds of 50 trees rank as five of 100 do, in half the time. The paper grows 100 on its one split.
FORESTS = {"plant": ForestSettings(n_estimators=50, curves=True), "paper": ForestSettings()}


@dataclass(frozen=True)
class FusionExtras:
    """What a Python user adds to the fused measure."""

    models: Mapping[str, Any] | None = None
    methods: Mapping[str, Callable[..., Any]] | None = None
    strategy: Callable[..., Any] | None = None


@dataclass(frozen=True)
class Measurer:
    problem: Problem
    settings: MethodSettings
    n_jobs: int
    extras: FusionExtras = field(default_factory=FusionExtras)

    def repeated(self, measure: Measure) -> list[Importance]:
        return [
            self._once(measure, self.settings.random_state + repeat)
            for repeat in range(self.settings.repeats)
        ]

    def r2_of(self, coalitions: Flags) -> Floats:
        seed, forest = self.settings.random_state, FORESTS[self.settings.preset]
        return held_out_r2(
            self.problem, coalitions, self._splits(seed), forest, seed=seed, n_jobs=self.n_jobs
        )

    def _splits(self, seed: int) -> list[Split]:
        n_rows = len(self.problem.y)
        return random_split(n_rows, seed) if self.settings.preset == "paper" else blocked_folds(n_rows)

    def _once(self, measure: Measure, seed: int) -> Importance:
        problem, settings = self.problem, self.settings
        run: dict[str, Any] = {"seed": seed, "n_jobs": self.n_jobs}
        refits = (self._splits(seed), FORESTS[settings.preset])
        if measure == "asvim":
            return measure_shapley(problem, "approximate", *refits, shrink=settings.preset == "plant", **run)
        if measure == "svim":
            return measure_svim(
                problem, *refits, shrink=settings.preset == "plant", budget=settings.budget, **run
            )
        if measure == "fused":
            # The other measures import scikit-learn and shap, which takes seconds.
            from plantrank.importance.fusion.measure import measure_fused

            return measure_fused(
                problem,
                preset=settings.preset,
                strategy=self.extras.strategy or settings.fusion,
                rows=settings.fusion_rows,
                models=self.extras.models,
                methods=self.extras.methods,
                **run,
            )
        from plantrank.importance.trees.boruta import measure_boruta
        from plantrank.importance.trees.ivim import measure_ivim
        from plantrank.importance.trees.pvim import measure_pvim

        by_name = {"pvim": measure_pvim, "ivim": measure_ivim, "boruta": measure_boruta}
        return by_name[measure](problem, settings.preset, **run)


def scores(measure: str, runs: Sequence[Importance], players: Sequence[str]) -> dict[str, Score]:
    """Medians over the repeats, best first."""
    values, low, high = (
        np.median([getattr(run, part) for run in runs], axis=0) for part in ("values", "low", "high")
    )
    if len(runs) > 1 and measure in (*SHAPLEY_MEASURES, "fused") and np.abs(values).sum():
        # Medians do not add up as each run does: spread the difference so that shares still do.
        missing = np.median([run.values.sum() for run in runs]) - values.sum()
        values = values + missing * np.abs(values) / np.abs(values).sum()
    return ranked_scores(players, values, low, high)


def ranked_scores(players: Sequence[str], values: Floats, low: Floats, high: Floats) -> dict[str, Score]:
    rank = ranks(values)
    return {
        players[idx]: Score(
            value=values[idx],
            low=min(low[idx], values[idx]),
            high=max(high[idx], values[idx]),
            rank=rank[idx],
        )
        for idx in np.argsort(rank)
    }
