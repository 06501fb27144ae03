"""All that a kind of finding is judged on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
from scipy import special

from plantrank.analysis.account import EffectAmount, Summary, account, summarise
from plantrank.analysis.reading import Reading
from plantrank.config.kpi import KpiSettings
from plantrank.findings.effect_scan import Change, EffectScan
from plantrank.findings.leaning import SPANS
from plantrank.findings.life import Moment, Tracked
from plantrank.findings.reference import Reference
from plantrank.findings.wording import Wording
from plantrank.model.problem import Flags, Floats
from plantrank.table.prepare import Prepared
from plantrank_reports.result import Difference, Finding, Period

USUAL_DAYS = 28
FEWEST_USUAL_DAYS = 7
_UNSETTLED_DAYS = 7
_YEAR = timedelta(days=365)
_PER_COMPARISON = 0.03  # the chance of a false finding, all kinds together


@dataclass(frozen=True)
class Case:
    prepared: Prepared  # the window and the weeks before it
    reading: Reading  # of the same rows
    reference: Reference | None
    settings: KpiSettings
    moment: Moment
    since: datetime  # how far earlier runs have looked
    troubles: list[Period]  # while a shift or a drift was open
    excursions: list[Period]  # past changes of the KPI, from which it came back
    elsewhere: Sequence[Finding] = ()  # the other KPIs' open findings
    fixed: Summary | None = None  # a configured baseline is what is usual, and not the last four weeks
    once: bool = False  # a comparison, and not one of a series of looks

    def chance(self, share: float) -> float:
        """How often one look may raise a false finding, to use this share of the false alerts."""
        looks = _YEAR / self.reading.days.length
        return min(
            share * (_PER_COMPARISON if self.once else self.settings.false_alerts_per_year / looks), 0.3
        )

    def bar(self, share: float, n_tests: int) -> float:
        """The |z| that one of so many tests passes by that chance."""
        return float(-special.ndtri(self.chance(share) / max(n_tests, 1) / 2))

    def spans(self, after: Sequence[Period] = (), *, within_baseline: bool = False) -> list[int]:
        """How many of the latest days to test: none of the baseline's, nor of the periods `after`."""
        days = self.reading.days
        ends = [
            period.end
            for period in (
                *after,
                *(self.reference.periods if self.reference and not within_baseline else ()),
            )
        ]
        free = min(days.since(max(ends) + days.length / 2), len(days)) if ends else len(days)
        if self.once:
            return [len(days)] if len(days) else []
        return sorted({min(span, free) for span in SPANS} - {0})

    @property
    def past_troubles(self) -> list[Period]:
        """Without the one that the last run was still in."""
        return [one for one in self.troubles if one.end < self.since]

    @property
    def is_current(self) -> bool:
        """Whether the plant has run in this window at all."""
        return self.reading.days.since(self.moment.window.start) > 0

    @cached_property
    def scan(self) -> EffectScan:
        """It reads only the days that it can test."""
        assert self.reference
        reading, days = self.reading, self.reading.days
        first = days.starts[0 if self.once else -min(2 * SPANS[-1], len(days))]
        rows = reading.rows.part(max(0, first - 3 * reading.rows.signals.longest_delay), first)
        recent = Reading.of(rows, days.length, days.end, reading.structure, reading.model)
        return EffectScan(recent, self.reference.slopes, self.reference.n_days, bool(self.fixed))

    def changes(self, followed: Sequence[Tracked]) -> list[Change]:
        """Of the drifts that are open, measured since each began."""
        if not (self.reference and len(self.reading.days)):
            return []
        reading = self.scan.reading
        drifts = [
            one for one in followed if one.finding.kind == "ranking_drift" and one.finding.state != "resolved"
        ]
        since = [
            (
                lag,
                max(
                    int(reading.rows.times.searchsorted(one.finding.began or self.since)),
                    int(reading.days.starts[0]),
                ),
            )
            for one in drifts
            for lag in one.lags
            if lag.column in reading.rows.signals.x
        ]
        return self.scan.measure([(lag, row) for lag, row in since if row < len(reading.y)])

    def unexplained(self, followed: Sequence[Tracked]) -> Floats:
        """Per row that can be judged: the residual, less what the open drifts add."""
        reading, added = self.reading, np.zeros(len(self.reading.y))
        for change in self.changes(followed):
            n_rows = len(change.added) - change.first_row
            added[-n_rows:] += change.added[-n_rows:]
        return np.where(reading.judged, reading.residual - added, np.nan)

    def usual_days(self, before: datetime) -> Flags:
        """The four running weeks before this time, less the days on which the KPI was away.

        The last few are left out too where there are enough: a change may have begun in them unseen.
        """
        days = self.reading.days
        normal = self.normal_days(before)
        normal[len(days) - _UNSETTLED_DAYS :] &= normal.sum() < 2 * FEWEST_USUAL_DAYS + _UNSETTLED_DAYS
        return normal & (np.cumsum(normal[::-1])[::-1] <= USUAL_DAYS) if len(days) else normal

    def normal_days(self, before: datetime) -> Flags:
        days = self.reading.days
        earlier = np.arange(len(days)) < len(days) - days.since(before)
        clear = earlier & days.outside([*self.excursions, *self.past_troubles])
        return clear if clear.sum() >= FEWEST_USUAL_DAYS else earlier

    def has_usual(self, before: datetime) -> bool:
        return bool(self.fixed or self.usual_days(before).sum() >= FEWEST_USUAL_DAYS)

    def usual(self, before: datetime) -> Summary | None:
        if self.fixed or not self.has_usual(before):
            return self.fixed
        days, chosen = self.reading.days, self.usual_days(before)
        period = days.period(*np.flatnonzero(chosen)[[0, -1]])
        return summarise(self.reading, days.rows(chosen), period, self.normal_days(before))

    def rows_since(self, time: datetime) -> Flags:
        return self.reading.rows.known & (self.reading.rows.times >= time)

    def account(self, usual: Summary, start: datetime, changes: Sequence[Change]) -> Difference:
        """Of the rows from `start` on."""
        rows = self.rows_since(start)
        now = summarise(self.reading, rows, Period(start=start, end=self.moment.window.end))
        return account(self.reading, usual, now, [self._effect_amount(one, rows, usual) for one in changes])

    def _effect_amount(self, change: Change, rows: Flags, usual: Summary) -> EffectAmount:
        scanned = self.scan.reading.rows
        held = change.shapes * (np.arange(len(scanned.known)) >= change.first_row)
        before = scanned.known & (scanned.times >= usual.period.start) & (scanned.times < usual.period.end)
        now = rows[-len(scanned.known) :]
        contrast = held @ now / max(now.sum(), 1) - held @ before / max(before.sum(), 1)
        return EffectAmount([scanned.player_of(change.tag)], *change.amount(contrast))

    @property
    def wording(self) -> Wording:
        """With the state that a categorical KPI is told by."""
        return replace(self.moment.wording, state=self.reading.rows.state)
