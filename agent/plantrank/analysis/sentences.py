"""The sentences of the account, which reports and findings both quote."""

from collections.abc import Sequence

from plantrank.analysis.players import KpiRows
from plantrank_reports.formats import listing, numbers, percent, signed, with_unit
from plantrank_reports.result import Estimate


def kpi_amount(rows: KpiRows, amount: Estimate) -> str:
    """Such as "+1.5 t/h (1.3 to 1.7)"; for a categorical KPI, in points of its share of time."""
    scale, unit = (100, "points") if rows.state else (1, rows.table.tags[rows.table.target].unit)
    value, low, high = numbers([scale * amount.value, scale * amount.low, scale * amount.high], 2)
    return f"{with_unit(signed(value), 'points' if unit == '%' else unit)} ({low} to {high})"


def kpi_levels(rows: KpiRows, values: Sequence[float]) -> list[str]:
    """Rounded alike. The first has the unit."""
    if rows.state:
        first, *others = map(percent, values)
        return [f"{rows.state} for {first} of the time", *others]
    first, *others = numbers(values)
    return [with_unit(first, rows.table.tags[rows.table.target].unit), *others]


def move_sentence(
    rows: KpiRows, tags: Sequence[str], levels: tuple | None, amount: Estimate, outside: bool
) -> str:
    """`levels` are a state or None, the usual value or share of time, and the present one."""
    name = rows.label(tags[0])
    if levels is None:
        moved = f"{name} was spread over other values than usual"
    elif levels[0] is None:
        usual, now = numbers(levels[1:])
        moved = f"{name} was {with_unit(now, rows.table.tags[tags[0]].unit)} against a usual {usual}"
    else:
        moved = (
            f"{name} was {levels[0]} for {percent(levels[2])} of the time "
            f"against a usual {percent(levels[1])}"
        )
    others = listing([rows.label(tag) for tag in tags[1:]])
    accounts = f"{moved}. Together with {others}, it accounts" if others else f"{moved}, which accounts"
    beyond = " That is outside the baseline's range, and only the way up to its edge is counted." * outside
    return f"{accounts} for {kpi_amount(rows, amount)}.{beyond}"


def effect_sentence(rows: KpiRows, players: Sequence[str], amount: Estimate) -> str:
    names = listing([rows.label(player) for player in players])
    return f"The changed effect of {names} accounts for {kpi_amount(rows, amount)}."


def trial_sentence(rows: KpiRows, tag: str, before: float, after: float, amount: Estimate) -> str:
    was, now = numbers([before, after])
    return (
        f"As a trial: {rows.label(tag)} went from {was} to "
        f"{with_unit(now, rows.table.tags[tag].unit)}, and with "
        f"the other tags held equal {rows.label(rows.table.target)} moved by {kpi_amount(rows, amount)}."
    )
