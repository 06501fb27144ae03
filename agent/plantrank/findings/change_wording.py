"""What a KPI change says."""

from collections.abc import Sequence
from datetime import datetime

from plantrank.analysis.sentences import kpi_amount, kpi_levels
from plantrank.findings.case import Case
from plantrank.findings.wording import Words
from plantrank_reports.formats import listing, moment, number, numbers, with_unit
from plantrank_reports.result import AccountLine, Change, Difference

_MOST_LINES = 3
_WORTH_TELLING = 0.3  # of the change: what no tag accounts for


def change_words(
    case: Case,
    change: Change,
    difference: Difference | None,
    lines: Sequence[AccountLine],
    began: datetime,
    hours_outside: float | None,
) -> Words:
    """`lines` are those of the account that lie behind the change."""
    rows, better = case.reading.rows, case.settings.better
    kpi, rose = rows.label(rows.table.target), change.actual > change.usual
    actual, usual = kpi_levels(rows, [change.actual, change.usual])
    if change.limit is not None:
        side = "above" if change.limit == case.settings.limits.high else "below"
        headline = f"{kpi} went {side} its limit of {kpi_levels(rows, [change.limit])[0]}."
        against = f" against a usual {usual}" if difference else ""
        said = [f"It was outside for {number(hours_outside or 0)} h, and averaged {actual}{against}."]
    else:
        worse = ", which is worse" if better and better != ("higher" if rose else "lower") else ""
        verb = "was" if rows.state else "rose to" if rose else "fell to"
        headline, said = f"{kpi} {verb} {actual} against a usual {usual}{worse}.", []
    said += [line.sentence for line in lines[:_MOST_LINES]]
    gap = change.actual - change.usual
    if difference and difference.rest and lines and difference.rest.value * gap >= _WORTH_TELLING * gap**2:
        said.append(f"No tag accounts for the other {kpi_amount(rows, difference.rest)}.")
    if difference and not lines:
        said.append(_without_a_cause(case, difference))
    said.append(f"These are means from {moment(began, case.moment.wording.zone)} on.")
    return Words(headline, " ".join(said), _advice(case, lines))


def extreme_words(case: Case, change: Change, difference: Difference | None, began: datetime) -> Words:
    rows = case.reading.rows
    kpi, (actual, usual) = rows.label(rows.table.target), kpi_levels(rows, [change.actual, change.usual])
    if change.aspect == "swing":
        headline = f"{kpi} swings far more than usual."
        said = f"Its typical step from one row to the next was {actual} against a usual {usual}."
    else:
        verb, side = (
            "rose" if change.actual > change.usual else "fell",
            "above" if change.aspect == "highs" else "below",
        )
        headline = f"The daily {change.aspect} of {kpi} {verb} to {actual} against a usual {usual}."
        said = f"It was {side} that level for a twelfth of the day. No day of the weeks before came near it."
    moved = _furthest(case, difference) if difference else ""
    detail = " ".join(filter(None, [said, moved])) + case.moment.wording.since(began)
    return Words(
        headline,
        detail,
        "Look at its trend, and check its measurement, its control and the equipment behind it.",
    )


def _without_a_cause(case: Case, difference: Difference) -> str:
    if moved := _furthest(case, difference):
        return f"No tag can be shown to account for it. {moved}"
    return "No tag accounts for it, and none is far from its usual range."


def _furthest(case: Case, difference: Difference) -> str:
    rows, told = case.reading.rows, []
    for moved in difference.moved[:_MOST_LINES]:
        now, usual = numbers([moved.now, moved.usual])
        told.append(
            f"{rows.label(moved.tag)} ({with_unit(now, rows.table.tags[moved.tag].unit)} "
            f"against a usual {usual})"
        )
    return f"Furthest from usual: {listing(told)}." if told else ""


def _advice(case: Case, lines: Sequence[AccountLine]) -> str:
    if not lines:
        return "Check the KPI's own measurement, and what no tag measures: equipment, tuning or raw material."
    rows, player = case.reading.rows, lines[0].players[0]
    name, facts = rows.label(player), rows.table.tags.get(player)
    if lines[0].cause == "effect":
        return f"Check what changed in how {name} acts."
    if facts and facts.role == "disturbance":
        return f"Check the source of {name}: it is outside the operators' control."
    return f"Check why {name} moved, and whether that was meant."
