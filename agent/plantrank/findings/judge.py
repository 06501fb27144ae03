"""Sets one measured window against the baseline, and decides its findings."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from plantrank.analysis.describe import compared, describe, trace_of
from plantrank.analysis.measurement import Job, Measurement
from plantrank.analysis.shares import Shares, usual_shares
from plantrank.config.clock import Clock
from plantrank.config.kpi import KpiSettings
from plantrank.config.method import Measure
from plantrank.findings.departure import MIN_HISTORY
from plantrank.findings.drift import DriftTest, Mover
from plantrank.findings.life import Moment, Tracked, follow_drift, follow_shift
from plantrank.findings.normal import Expectation, Normal
from plantrank.findings.shift import find_shift
from plantrank.table.prepare import Prepared
from plantrank.table.table import Table
from plantrank_reports.result import Baseline, Finding, Result

FUSED_WINDOWS = 2  # of the baseline, measured only to say whether the fused ranking agrees with a drift
_FAULTY = 0.02  # of the rows: a player with more of them masked is not tested for drift


@dataclass(frozen=True)
class Judge:
    job: Job
    measurement: Measurement
    normal: Normal | None
    history: list[Shares]  # of the baseline's windows, by `drift_measure`
    usual: list[Shares]  # to show as the baseline's: those windows, or the period measured whole
    settings: KpiSettings
    moment: Moment
    masked: pd.Series  # by tag: the share of this window's rows that instrument checks took out
    span: timedelta  # over which the test rolls
    false_alerts: float  # a year

    def verdict(self, known: list[Tracked], clock: Clock) -> tuple[Result, list[Tracked]]:
        """The result with no findings in it yet, and what became of the `known` shifts and drifts."""
        result = describe(self.moment.kpi, self.job, self.measurement, self.moment.window, clock)
        expectation = self.normal.expect(self.job.table, self.job.response) if self.normal else None
        times = expectation.stretch.times if expectation else pd.Index([])
        shifts = self._shifts([one for one in known if one.finding.kind == "kpi_shift"], expectation, times)
        drifts = [one for one in known if one.finding.kind == "ranking_drift"]
        movers = self._movers(expectation, drifts, shifted=bool(_active(shifts)))
        drifts = follow_drift(drifts, movers, times, self.moment, self._is_watched)

        changes: dict[str, Any] = {"baseline": self._baseline(expectation)}
        if movers is not None:
            changes["ranking_status"] = "drift" if _active(drifts) else "stable"
        elif result.ranking_status == "no_baseline":
            changes["reason"] = self._why_no_baseline()
        if expectation and expectation.state == result.target_state:
            judged = expectation.stretch.judged_rows()
            expected = pd.Series(judged.expected, judged.times)
            changes["trace"] = trace_of(
                self.job.table, result.target, result.target_state, running_only=True, expected=expected
            )
        return result.model_copy(update=changes), shifts + drifts

    @property
    def _measure(self) -> Measure | None:
        return drift_measure(self.settings, self.measurement)

    def _shifts(
        self, known: list[Tracked], expectation: Expectation | None, times: pd.Index
    ) -> list[Tracked]:
        if expectation is None:
            return follow_shift(known, None, times, self.moment)
        signal = find_shift(expectation.reference, expectation.stretch, self.span, self.false_alerts)
        moment = replace(self.moment, wording=replace(self.moment.wording, state=expectation.state))
        return follow_shift(known, signal, times, moment)

    def _movers(
        self, expectation: Expectation | None, known: list[Tracked], shifted: bool
    ) -> dict[str, Mover] | None:
        if not (self.normal and expectation and self._measure) or len(self.history) < MIN_HISTORY:
            return None
        test = DriftTest(self.history, self.usual, expectation.reference, self.span, self.false_alerts)
        return test.movers(
            self.measurement.shares[self._measure],
            expectation.stretch,
            faulty=[
                player
                for player, tags in self.measurement.players.items()
                if self.masked[tags].max() > _FAULTY
            ],
            upset=shifted or bool(self.masked.max() > _FAULTY),
            named=[player for tracked in known for player in tracked.finding.tags],
        )

    def _is_watched(self, player: str) -> bool:
        return (
            player in self.measurement.players
            or player in self.measurement.left_out
            or player in self.settings.groups
        )

    def _baseline(self, expectation: Expectation | None) -> Baseline | None:
        if self.normal is None:
            return None
        ranking = {}
        if self._measure and self.usual:
            ranking = compared(self.measurement.shares[self._measure], self.usual, self._measure)
        return Baseline(
            start=self.normal.spans[0].start,
            end=self.normal.spans[-1].end,
            windows=len(self.history),
            judged=expectation.stretch.judged.mean() if expectation else None,
            **ranking,
        )

    def _why_no_baseline(self) -> str:
        return (
            f"Drift is judged against {MIN_HISTORY} earlier windows that do not overlap, each with enough "
            f"data and a model that can be trusted. It has {len(self.history)} so far."
        )


def drift_measure(settings: KpiSettings, measurement: Measurement) -> Measure | None:
    """The one that drift runs on: as configured, or else the other if only its model can be trusted."""
    order: tuple[Measure, ...] = ("fused", "asvim") if settings.drift_on == "fused" else ("asvim", "fused")
    return next((name for name in order if measurement.trusted_shares(name)), None)


def with_fused_opinion(result: Result, now: Shares, usual: list[Shares]) -> Result:
    """Says whether the fused shares moved the same way as those of the open drifts."""
    if not (usual and result.baseline):
        return result
    moves = [move for finding in result.findings if finding.state != "resolved" for move in finding.moves]
    players = [move.player for move in moves]
    change = now.values_for(players) - usual_shares(usual, players)[0]
    agrees = bool(np.all(change * [move.new_share - move.old_share for move in moves] > 0))
    return result.model_copy(update={"baseline": result.baseline.model_copy(update={"fused_agrees": agrees})})


def masked_shares(prepared: Prepared, window: Table) -> pd.Series:
    """By tag: the share of the window's running rows that lie in an instrument fault."""
    counted = prepared.table.frame.index.isin(window.frame.index[window.running])
    shares = pd.Series(0.0, window.frame.columns)
    for fault in prepared.faults:
        shares[fault.tag] += counted[fault.rows].sum() / max(1, counted.sum())
    return shares


def _active(followed: list[Tracked]) -> list[Finding]:
    return [tracked.finding for tracked in followed if tracked.finding.state != "resolved"]
