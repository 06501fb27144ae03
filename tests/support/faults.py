"""Follows a table's instrument findings from day to day, as a KPI's runs do, but with no model."""

from dataclasses import replace
from datetime import timedelta

from plantrank.findings.instrument import follow_instruments
from plantrank.findings.life import Moment
from plantrank.findings.wording import Wording
from plantrank.table.frames import table_from_frame
from plantrank.table.prepare import prepare
from plantrank_reports.result import Period
from tests.support.records import record

ONE_DAY, WINDOW = timedelta(days=1), timedelta(days=28)


def table_of_record(name):
    real = record(name)
    table = table_from_frame(real.table, real.target)
    if not real.running:
        return table
    running = real.frame[real.running["tag"]] > real.running["above"]
    return replace(table, running=running.to_numpy(), filtered=True)


def moment_at(table, end, window=WINDOW, kpi="kpi"):
    return Moment(kpi, Period(start=end - window, end=end), ONE_DAY, Wording(table.target, table.tags, "UTC"))


def daily(table, window=WINDOW, first=None, history=None, known=(), **options):
    """Yields each end, prepared table and findings. Habits are learnt once a window, from up to a year."""
    index, history = table.frame.index, history or window + max(3 * window, WINDOW)
    end = first or index[0].ceil("D").to_pydatetime() + window
    since, learnt = end - window, None
    while end <= index[-1] + table.interval:
        if learnt is None or end - learnt >= window:
            habits, learnt = prepare(table.between(end - 365 * ONE_DAY, end)).habits, end
        prepared = prepare(table.between(end - history, end), habits)
        followed = follow_instruments(list(known), prepared, since, moment_at(table, end, window), **options)
        yield end, prepared, [tracked.finding for tracked in followed]
        known = [tracked for tracked in followed if tracked.finding.state != "resolved"]
        since, end = end, end + ONE_DAY


def raised(table, *args, **options):
    days = daily(table, *args, **options)
    return [finding for _, _, findings in days for finding in findings if finding.state == "new"]
