"""Runs the measures that were asked for on one problem, and scores their repeats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from plantrank.analysis.shares import ranks
from plantrank.config.method import MethodSettings
from plantrank.importance.shapley.measure import held_out_r2, measure_shapley, measure_svim
from plantrank.model.folds import Split, blocked_folds, random_split
from plantrank.model.forest import ForestSettings
from plantrank.model.problem import Flags, Floats, Importance, Problem
from plantrank_reports.result import Score

# Beside the curves, more or deeper trees typically move a share by 0.002, a twentieth of its margin.
FORESTS = {"plant": ForestSettings(n_estimators=20, max_samples=0.5, curves=True), "paper": ForestSettings()}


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

    def repeated(self, measure: str) -> list[Importance]:
        return [
            MEASURES[measure].run(self, self.settings.random_state + repeat)
            for repeat in range(self.settings.repeats)
        ]

    def r2_of(self, coalitions: Flags) -> Floats:
        seed, forest = self.settings.random_state, FORESTS[self.settings.preset]
        return held_out_r2(self.problem, coalitions, self.splits(seed), forest, seed=seed, n_jobs=self.n_jobs)

    def splits(self, seed: int) -> list[Split]:
        n_rows = len(self.problem.y)
        return random_split(n_rows, seed) if self.settings.preset == "paper" else blocked_folds(n_rows)


def _shapley_options(measurer: Measurer, seed: int) -> dict[str, Any]:
    preset = measurer.settings.preset
    refits = {"splits": measurer.splits(seed), "settings": FORESTS[preset], "shrink": preset == "plant"}
    return refits | {"seed": seed, "n_jobs": measurer.n_jobs}


def _asvim(measurer: Measurer, seed: int) -> Importance:
    return measure_shapley(measurer.problem, "approximate", **_shapley_options(measurer, seed))


def _svim(measurer: Measurer, seed: int) -> Importance:
    return measure_svim(measurer.problem, budget=measurer.settings.budget, **_shapley_options(measurer, seed))


def _fused(measurer: Measurer, seed: int) -> Importance:
    from plantrank.importance.fusion.measure import measure_fused  # slow to import, as the tree measures are

    settings, extras = measurer.settings, measurer.extras
    return measure_fused(
        measurer.problem,
        preset=settings.preset,
        strategy=extras.strategy or settings.fusion,
        rows=settings.fusion_rows,
        models=extras.models,
        methods=extras.methods,
        seed=seed,
        n_jobs=measurer.n_jobs,
    )


def _of_trees(name: str, measurer: Measurer, seed: int) -> Importance:
    run = getattr(import_module(f"plantrank.importance.trees.{name}"), f"measure_{name}")
    return run(measurer.problem, measurer.settings.preset, seed=seed, n_jobs=measurer.n_jobs)


@dataclass(frozen=True)
class _Method:
    run: Callable[[Measurer, int], Importance]
    tests_everyone: bool = False  # or else it shares out a whole among those that show signs of acting


MEASURES: dict[str, _Method] = {
    "asvim": _Method(_asvim),
    "svim": _Method(_svim),
    "fused": _Method(_fused),
    **{name: _Method(partial(_of_trees, name), tests_everyone=True) for name in ("pvim", "ivim", "boruta")},
}


def scores(
    measure: str, runs: Sequence[Importance], players: Sequence[str], everyone: Sequence[str]
) -> dict[str, Score]:
    """Medians over the repeats, best first. Those who did not play get zero."""
    values, low, high = np.zeros((3, len(everyone)))
    played = [everyone.index(player) for player in players]
    for column, part in ((values, "values"), (low, "low"), (high, "high")) if runs else ():
        column[played] = np.median([getattr(run, part) for run in runs], axis=0)
    if len(runs) > 1 and not MEASURES[measure].tests_everyone and np.abs(values).sum():
        # Medians do not add up as each run does: spread the difference so that shares still do.
        missing = np.median([run.values.sum() for run in runs]) - values.sum()
        values = values + missing * np.abs(values) / np.abs(values).sum()
    return ranked_scores(everyone, values, low, high)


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
