"""Explains the difference between two periods: in the KPI's level, and in what moves it."""

from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pandas as pd

from plantrank.analysis.describe import describe
from plantrank.analysis.measurement import Job
from plantrank.analysis.players import check_groups
from plantrank.config.clock import Clock
from plantrank.config.kpi import KpiSettings
from plantrank.config.plant import Config
from plantrank.errors import DataError
from plantrank.findings.departure import MIN_HISTORY
from plantrank.findings.judge import Judge, drift_measure, masked_shares
from plantrank.findings.life import Moment
from plantrank.findings.normal import Expectation, Normal
from plantrank.findings.reference import TIME_OF_DAY
from plantrank.findings.watch import habits_start
from plantrank.findings.wording import Wording
from plantrank.ingest.plant_data import PlantData
from plantrank.runs.executor import open_executor
from plantrank.runs.measuring import Measuring
from plantrank.runs.standalone import faults_within
from plantrank.table.prepare import prepare
from plantrank.table.table import Table
from plantrank_reports.result import Difference, Period, Result

_MOST_PARTS = 12
_ONE_LOOK = timedelta(days=36_500)  # a comparison is made once, not again every day
_FALSE_ALERTS = 0.1  # per comparison


def compare(config: Config, kpi: str, before: Period, after: Period) -> tuple[Result, Result]:
    """Stores no result, and touches no finding."""
    settings, data = config.kpis[kpi], PlantData(config)
    tables = []
    for period in (before, after):
        start = habits_start(period.start, settings, config.clock)
        data.sync(kpi, start, period.end)
        tables.append(data.table(kpi, start, period.end))
    with open_executor(config) as executor:
        return compare_periods(kpi, settings, config.clock, (before, after), tables, Measuring(executor))


def compare_periods(
    kpi: str,
    settings: KpiSettings,
    clock: Clock,
    periods: tuple[Period, Period],
    tables: list[Table],
    measuring: Measuring,
) -> tuple[Result, Result]:
    """The second result has the first as its baseline. Each table may begin before its period."""
    check_groups(tables[0], settings.groups)
    (before, after), (earlier, later) = periods, map(prepare, tables)
    first_job, first = measuring.best(Job(earlier.table.between(before.start, before.end), settings))
    job = replace(first_job, table=later.table.between(after.start, after.end))
    second = measuring.all([job])[0]
    for name, measurement in (("first", first), ("second", second)):
        if measurement.unusable:
            raise DataError(f"the {name} period cannot be compared: {measurement.unusable.message}")

    normal = Normal(first_job.table, _parts(first_job.table, before, after), settings)
    measure = drift_measure(settings, second)
    history = measuring.trusted_shares(normal.jobs(job.response, measure), measure) if measure else []
    usual = [whole] if measure and (whole := first.trusted_shares(measure)) else history
    moment = Moment(kpi, after, timedelta(0), Wording(settings.target, job.table.tags, clock.zone.key))
    judge = Judge(
        job,
        second,
        normal,
        history,
        usual,
        settings,
        moment,
        masked_shares(later, job.table),
        _ONE_LOOK,
        _FALSE_ALERTS,
    )
    result, changes = judge.verdict([], clock)
    findings = faults_within(later, tables[1], after, clock)
    findings += [tracked.finding.model_copy(update={"raised": None}) for tracked in changes]
    expectation = normal.expect(job.table, job.response)
    result = result.model_copy(
        update={"findings": findings, "difference": expectation and _difference(expectation)}
    )
    return describe(kpi, first_job, first, before, clock), result


def _parts(table: Table, before: Period, after: Period) -> list[Period]:
    """The first period in parts, as long as the second if they can be. Their differences show chance."""
    n_parts = int(np.clip((before.end - before.start) // (after.end - after.start), MIN_HISTORY, _MOST_PARTS))
    times: pd.Index = table.frame.index[table.running & table.frame[table.target].notna()]
    edges = [before.start, *times[np.arange(1, n_parts) * len(times) // n_parts].to_pydatetime(), before.end]
    return [Period(start=start, end=end) for start, end in pairwise(edges)]


def _difference(expectation: Expectation) -> Difference:
    reference, after = expectation.reference, expectation.stretch
    before = reference.baseline
    sample = before.x[np.random.default_rng(0).permutation(len(before.x))[:20_000]]
    moved = reference.model.parts(after.x).mean(axis=0) - reference.model.parts(sample).mean(axis=0)
    by_player = (
        pd.Series(moved).groupby([column.player for column in reference.columns]).sum().drop(TIME_OF_DAY)
    )
    unexplained = after.residual.mean()
    return Difference(
        before=before.actual.mean(),
        after=after.actual.mean(),
        by_player=by_player.sort_values(key=abs, ascending=False).to_dict(),
        other=after.actual.mean() - before.actual.mean() - by_player.sum() - unexplained,
        unexplained=unexplained,
    )
