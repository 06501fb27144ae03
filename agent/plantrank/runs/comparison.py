"""Explains the difference between two periods: in the KPI's level, and in what moves it."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import time, timedelta

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from plantrank.analysis.account import summarise
from plantrank.analysis.describe import describe
from plantrank.analysis.effects import estimate
from plantrank.analysis.measurement import Job
from plantrank.analysis.players import check_tags
from plantrank.analysis.reading import Reading
from plantrank.config.clock import Clock
from plantrank.config.kpi import KpiSettings
from plantrank.config.plant import Config
from plantrank.errors import DataError
from plantrank.findings.case import Case
from plantrank.findings.life import Moment
from plantrank.findings.passing import passing_shift
from plantrank.findings.reference import dead_tags, learn_reference, read
from plantrank.findings.verdict import Judged
from plantrank.findings.watch import Judgement, habits_start, judge
from plantrank.findings.wording import Wording
from plantrank.ingest.plant_data import PlantData
from plantrank.runs.executor import LocalExecutor, open_executor
from plantrank.runs.measuring import Measuring
from plantrank.runs.standalone import check_analysis_size
from plantrank.table.prepare import prepare
from plantrank.table.table import Table
from plantrank_reports.formats import count
from plantrank_reports.result import Period, Result

_FEWEST_VALUES = 3  # in each period
_DAY = timedelta(days=1)
_PARTS = 14  # of a first period that is shorter than a week


def compare(config: Config, kpi: str, before: Period, after: Period) -> tuple[Result, Result]:
    """Stores no result, and touches no finding."""
    settings, data = config.kpis[kpi], PlantData(config)
    tables = []
    for period in (before, after):
        start = habits_start(period.start, settings, config.clock)
        data.sync(kpi, start, period.end)
        tables.append(data.table(kpi, start, period.end))
    with open_executor(config) as executor:
        return compare_periods(
            kpi, settings, config.clock, (before, after), tables, Measuring(executor), config.shifts
        )


def compare_in_table(table: Table, clock: Clock, before: Period, after: Period) -> tuple[Result, Result]:
    """With no config."""
    if table.interval is None:
        raise DataError("compare needs times, and no column holds any; if one does, give --time-column")
    for period in (before, after):
        check_analysis_size(table.between(period.start, period.end))
    settings = KpiSettings(target=table.target).model_copy(update={"interval": table.interval})
    first = table.frame.index[0]
    tables = [table.between(first, max(first, period.end)) for period in (before, after)]
    return compare_periods(
        table.target, settings, clock, (before, after), tables, Measuring(LocalExecutor(cpu_count()))
    )


@threadpool_limits.wrap(limits=1)  # sums in another order would give other last digits
def compare_periods(
    kpi: str,
    settings: KpiSettings,
    clock: Clock,
    periods: tuple[Period, Period],
    tables: list[Table],
    measuring: Measuring,
    shifts: Mapping[str, time] | None = None,
) -> tuple[Result, Result]:
    """The second result has the first as its baseline. Each table may begin before its period."""
    check_tags(tables[0], settings, bool(shifts))
    before, after = periods
    lengths = [period.end - period.start for period in periods]
    day = _DAY if lengths[0] >= 7 * _DAY else lengths[0] / _PARTS
    day = settings.interval * max(1, round(day / settings.interval))
    settings = settings.model_copy(update={"window": max(min(lengths), day), "step": day})
    earlier = prepare(tables[0])
    later = prepare(tables[1], earlier.habits)
    first_job, job = (
        Job.of(prepared.table, period, settings, shifts=shifts or {}, zone=clock.zone.key)
        for prepared, period in zip((earlier, later), periods, strict=True)
    )
    for name, one in (("first", first_job), ("second", job)):
        _require_values(name, read(one.table, one.first, settings, None, day, after.end))

    reference = whole = learn_reference(first_job.table, [before], settings, day, cleaned=False)
    reading = read(job.table, job.first, settings, reference, day, after.end)
    if dead := dead_tags(reading, len(reading.days)):
        reference = learn_reference(first_job.table, [before], settings, day, dead, cleaned=False)
        reading = read(job.table, job.first, settings, reference, day, after.end)
    past = read(first_job.table, first_job.first, settings, None, day, before.end)
    usual = reference.usual if reference else summarise(past, past.rows.known, before)
    moment = Moment(kpi, after, timedelta(0), Wording(job.table.target, job.table.tags, clock.zone.key))
    case = Case(later, reading, reference, settings, moment, after.start, [], [], fixed=usual, once=True)
    judgement = _with_passing_shift(case, judge(case, [], tables[1]))

    first_job, job = (replace(one, prior=whole.structure if whole else None) for one in (first_job, job))
    first, second = measuring.all([first_job, job])
    scores = first.measures.get(settings.ranked_by, first.shares)
    shares = [{player: score.value for player, score in scores.items()}] * first.has_ranking
    result = Judged.of(case, judgement, job, shares, []).result(second)
    findings = [finding.model_copy(update={"raised": None}) for finding in result.findings]
    return describe(kpi, first_job, first, before), result.model_copy(
        update={"findings": findings, "compared": True}
    )


def _require_values(name: str, reading: Reading) -> None:
    if (n_values := int(reading.rows.known.sum())) < _FEWEST_VALUES:
        kpi = reading.rows.label(reading.rows.table.target)
        raise DataError(
            f"the {name} period cannot be compared: {kpi} has {count(n_values, 'usable value')} in it "
            f"while the plant ran, and {_FEWEST_VALUES} are needed"
        )


def _with_passing_shift(case: Case, judgement: Judgement) -> Judgement:
    """It says more than a finding on the whole period's mean, and takes its place."""
    found, difference = passing_shift(case, judgement.followed), judgement.fields["difference"]
    if found is None:
        return judgement
    finding, line = found
    others = [
        one
        for one in judgement.fields["findings"]
        if one.kind != "kpi_shift" and (one.tags or not one.change)
    ]
    rest = estimate(difference.rest.value - line.amount.value, difference.rest.high - difference.rest.value)
    lines = sorted([*difference.lines, line], key=lambda one: -abs(one.amount.value))
    changes = {
        "findings": [finding, *others],
        "difference": difference.model_copy(update={"lines": lines, "rest": rest}),
    }
    return replace(judgement, fields=judgement.fields | changes)
