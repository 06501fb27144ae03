"""Ranks the players by their delayed effect. One that shows no sign of acting gets zero, and no model."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plantrank.analysis.measures import MEASURES, FusionExtras, Measurer, scores
from plantrank.analysis.players import KpiRows
from plantrank.config.method import MethodSettings
from plantrank.importance.shapley.estimators import end_coalitions
from plantrank.importance.shapley.worth import play
from plantrank.model.filters import moving_mean
from plantrank.model.folds import blocked_folds
from plantrank.model.forest import ForestSettings
from plantrank.model.problem import Flags, Floats, Problem, is_state, make_problem
from plantrank.model.response import ResponseModel
from plantrank.model.structure import Structure
from plantrank_reports.result import SHAPLEY_MEASURES, BorutaVerdict, Halves, Score

_SCOUT = ForestSettings(n_estimators=8, min_samples_leaf=8)
_VALUES_FOR_A_FOREST = 150  # with fewer, slow tags that drift along by chance pass its test
_SCOUT_ROWS = 1500
# All of these are shares of the KPI's variance.
_MISSED = 0.02  # what a forest must gain from idle players, to let them play
_DRIVES = 0.01
_LEADS = 0.03  # what the drivers must have together, for there to be a ranking
_SURE_BY_FOREST = 0.05  # what is lost without a player that only a forest found


@dataclass(frozen=True)
class Ranker:
    rows: KpiRows
    structure: Structure
    model: ResponseModel
    settings: MethodSettings
    n_jobs: int
    extras: FusionExtras
    independent: int  # values that the rows are worth

    def problem(self, players: Collection[str], among: Flags | None = None) -> Problem:
        """Of the rows with a KPI, each tag taken as late as it acts."""
        columns, names = dict[str, Any](), {}
        for player in players:
            own = dict(pair for tag in self.rows.players[player] for pair in self._columns(tag))
            columns |= own
            names[player] = list(own)
        kept = self.rows.known if among is None else self.rows.known & among
        target = self.rows.rows.target if self.rows.state else pd.Series(self._scaled(self.rows.signals.y))
        return make_problem(
            pd.DataFrame({name: values[kept] for name, values in columns.items()}), target[kept], names
        )

    def measurer(self, players: Collection[str], among: Flags | None = None) -> Measurer:
        return Measurer(self.problem(players, among), self.settings, self.n_jobs, self.extras)

    @cached_property
    def _design(self) -> Floats:
        return self.model.design(self.rows.signals)

    @cached_property
    def _parts(self) -> dict[str, Floats]:
        return dict(zip(self.model.terms.tags, self.model.parts(self._design), strict=True))

    @property
    def moving_mean(self) -> int | None:
        return None if self.rows.state or self.settings.preset == "paper" else self.structure.moving_mean

    def _scaled(self, values: Floats) -> Floats:
        if not self.moving_mean:
            return values
        return values - moving_mean(np.where(self.rows.known, values, np.nan), self.moving_mean)

    def _columns(self, tag: str) -> Iterator[tuple[str, Any]]:
        frame, signals = self.rows.rows.frame, self.rows.signals
        if self.moving_mean and tag in self._parts:  # a curve cannot be found again from departures
            yield tag, self._scaled(self._parts[tag])
            return
        timing = self.structure.lag_of(tag)
        if timing and timing.gates and (by_state := self._by_state(tag)) is not None:
            yield f"{tag} (in each state)", by_state
        if is_state(frame[name := self.rows.rows.columns_of[tag][0]]):
            yield name, frame[name].shift(timing.dead_time if timing else 0).array
            lags = [lag for lag in self.structure.lags if lag.column.tag == tag and lag.time_constant]
        else:
            lags = [self.structure.lag_for(column) for column in signals.x if column.tag == tag]
            lags += [echo for echo in self.structure.echoes if echo.column.tag == tag]
        for place, lag in enumerate(lags):
            name = lag.column.name + (f" ({place})" if place or lag.column.state else "")
            yield name, self._scaled(signals.lagged(lag, gaps=True))

    def _by_state(self, tag: str) -> Floats | None:
        """Its effect, where that mostly depends on a state. Trees hardly find a sign that flips."""
        if tag not in self._parts:
            return None
        model = self.model
        whole = (model.weights * (model.terms.owners[model.terms.tags.index(tag)] > 0)) @ self._design
        pooled = (model.weights * model.own([tag])) @ self._design
        known = self.rows.known
        (depends, shared), _ = np.cov((whole - pooled)[known], self.rows.signals.y[known])
        # Among linked tags such terms can be large and cancel, and then the KPI does not show them.
        is_shown = depends / 2 < shared < 2 * depends
        return (
            whole if is_shown and depends > max(pooled[known].var(), _MISSED * model.kpi_spread**2) else None
        )

    @cached_property
    def playing(self) -> list[str]:
        everyone = self.rows.players
        if self.settings.preset == "paper":
            return list(everyone)
        # The model takes the time of day out first, which leaves a calendar tag nothing to show.
        likely = self.structure.acting.union(self.rows.signals.timed)
        acting = np.array([not likely.isdisjoint(tags) for tags in everyone.values()])
        return [
            player for player, plays in zip(everyone, acting | self._missed(acting), strict=True) if plays
        ]

    def _missed(self, acting: Flags) -> Flags:
        """Idle players in which a forest finds what curves cannot: a fine pattern, or a pair that acts
        together.
        """
        if acting.all():
            return ~acting
        problem, y = self.problem(self.rows.players), self.rows.signals.y
        if problem.classes is None:
            left = self._scaled(y - self.model.weights @ self._design)[self.rows.known]
            problem, weight = (
                replace(problem, y=left),
                left.var() / max(problem.y.var(), np.finfo(float).tiny),
            )
        else:
            weight = 1.0
        if weight < _MISSED:
            return np.zeros_like(acting)
        kept = np.linspace(0, len(problem.y) - 1, min(len(problem.y), _SCOUT_ROWS)).astype(int)
        problem = replace(problem, x=problem.x[kept], y=problem.y[kept])
        if not np.ptp(problem.y):
            return np.zeros_like(acting)

        def worth(coalitions: Flags) -> Floats:
            folds = blocked_folds(len(problem.y))
            return (
                weight
                * play(
                    problem, coalitions, folds, _SCOUT, shrink=True, seed=0, n_jobs=self.n_jobs
                ).worth.overall
            )

        whole, known = worth(np.array([np.ones_like(acting), acting]))
        if whole - known < _MISSED:
            return np.zeros_like(acting)
        without, with_ = np.split(worth(end_coalitions(len(acting))[1:-1] | acting), 2)
        return (whole - without >= _MISSED) | (with_ - known >= max(_MISSED, (whole - known) / 2))

    def rank(self) -> dict[str, Any]:
        """The fields of a measurement."""
        everyone, playing = list(self.rows.players), self.playing
        measurers = dict[tuple[str, ...], Measurer]()
        runs: dict[str, tuple[list[str], list[Any]]] = {}
        for name in dict.fromkeys(("asvim", *self.settings.measures)):
            players = everyone if MEASURES[name].tests_everyone else playing
            if players and tuple(players) not in measurers:
                measurers[tuple(players)] = self.measurer(players)
            runs[name] = players, measurers[tuple(players)].repeated(name) if players else []
        all_scores = {
            name: scores(name, repeats, players, everyone) for name, (players, repeats) in runs.items()
        }
        shapley = next(runs[name][1] for name in SHAPLEY_MEASURES if name in runs)
        halves = {
            player: Halves(**{half: _median(runs["asvim"][1], half)[idx] for half in ("alone", "unique")})
            for idx, player in enumerate(playing)
        }
        return {
            "r2": _median(shapley, "r2"),
            "explained": _median(shapley, "explained"),
            "shares": all_scores["asvim"],
            "measures": {name: all_scores[name] for name in self.settings.measures},
            "measure_r2": {name: _median(runs[name][1], "r2") for name in self.settings.measures},
            "halves": {player: halves.get(player, Halves(alone=0, unique=0)) for player in everyone},
            "drivers": None
            if self.settings.preset == "paper"
            else self._drivers(all_scores["asvim"], halves),
        } | self._details(runs)

    def _drivers(self, shares: dict[str, Score], halves: dict[str, Halves]) -> list[str]:
        sure = self.structure.acting
        has_enough = self.independent >= _VALUES_FOR_A_FOREST
        drivers = [
            player
            for player, score in shares.items()
            if score.value >= _DRIVES
            and (
                not sure.isdisjoint(self.rows.players[player])
                or (has_enough and min(score.low, halves[player].unique) >= _SURE_BY_FOREST)
            )
        ]
        return drivers if sum(shares[player].value for player in drivers) >= _LEADS else []

    def _details(self, runs: dict[str, tuple[list[str], list[Any]]]) -> dict[str, Any]:
        details: dict[str, Any] = {}
        if self.settings.repeats > 1:
            idle = dict.fromkeys(self.rows.players, [0.0] * self.settings.repeats)
            details["runs"] = {
                name: idle
                | {
                    player: [run.values[idx] for run in runs[name][1]]
                    for idx, player in enumerate(runs[name][0])
                }
                for name in self.settings.measures
            }
        for fused in runs.get("fused", ([], []))[1][:1]:
            details["fusion"] = fused.detail
        if "boruta" in runs:
            players, (boruta, *_) = runs["boruta"]
            details["boruta"] = {
                player: BorutaVerdict(
                    verdict=boruta.verdicts[idx], hits=boruta.hits[idx], trials=boruta.trials
                )
                for idx, player in enumerate(players)
            }
        return details


def _median(repeats: Sequence[Any], field: str) -> Any:
    return np.median([getattr(run, field) for run in repeats], axis=0) if repeats else 0.0
