"""In a comparison: a departure from the first period's model that lasted for only a part of the second."""

import numpy as np

from plantrank.analysis.effects import estimate
from plantrank.analysis.sentences import kpi_amount
from plantrank.findings.case import Case
from plantrank.findings.life import Tracked
from plantrank.findings.wording import Words
from plantrank_reports.formats import period as period_text
from plantrank_reports.result import AccountLine, Finding, Shift

_BUDGET = 0.25  # of the false alerts
_MOST_OF_THE_PERIOD = 0.85
_MATTERS = 0.3  # of the KPI's standard deviation
_MOST_DAYS = 400


def passing_shift(case: Case, followed: list[Tracked]) -> tuple[Finding, AccountLine] | None:
    """The surest one that was over before the period's end."""
    reading, days = case.reading, case.reading.days
    if case.reference is None or not 3 <= len(days) <= _MOST_DAYS:
        return None
    residual = case.unexplained(followed)
    daily = np.nan_to_num(days.means(residual))
    total, (first, stop) = np.r_[0, np.cumsum(daily)], np.triu_indices(len(days) + 1, 1)
    best = np.argmax((total[stop] - total[first]) ** 2 / (stop - first))
    chosen = slice(int(first[best]), int(stop[best]))
    n_days, rows = chosen.stop - chosen.start, days.rows(chosen) & reading.judged
    if chosen.stop == len(days) or n_days > _MOST_OF_THE_PERIOD * len(days) or not rows.any():
        return None
    size, wander = float(residual[rows].mean()), case.reference.residual_wander
    sure = abs(wander.settled(size, n_days).z) >= case.bar(_BUDGET, 2 * len(days))
    if not sure or abs(size) < _MATTERS * reading.response.kpi_spread:
        return None
    margin, share = wander.margin(n_days, wander.n_days), rows.sum() / reading.rows.known.sum()
    span, kpi = days.period(chosen.start, chosen.stop - 1), reading.rows.label(case.settings.target)
    when, amount = (
        period_text(span.start, span.end, case.moment.wording.zone),
        estimate(share * size, share * margin),
    )
    detail = (
        f"From {when} it differed by {kpi_amount(reading.rows, estimate(size, margin))} "
        "from what the tags predict."
    )
    words = Words(
        f"{kpi} was {'higher' if size > 0 else 'lower'} than expected for a while.",
        detail,
        "Check what was different on those days that no tag measures: "
        "an instrument, equipment or raw material.",
    )
    actual = reading.y[rows].mean()
    shift = Shift(actual=actual, expected=actual - size, judged=rows.sum() / days.rows(chosen).sum())
    finding = case.moment.new(
        "kpi_shift", [case.settings.target], words, shift=shift, began=span.start
    ).finding
    sentence = (
        f"A departure from {when} that no tag explains accounts for {kpi_amount(reading.rows, amount)}."
    )
    return finding, AccountLine(cause="passing", players=[], amount=amount, sentence=sentence)
