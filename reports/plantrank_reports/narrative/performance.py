"""How the KPI did in the latest step, or from one period to another."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import fmean

from plantrank_reports.formats import capitalised, duration, exact, moment, period, with_unit
from plantrank_reports.narrative import sentences
from plantrank_reports.result import Difference, Performance, Period, Result

_MOST_STEPS = 28  # of a trend that is drawn with letters or table cells
_BLOCKS = "▁▂▃▄▅▆▇█"
_STEP_NAMES = {timedelta(hours=1): "hours", timedelta(days=1): "days", timedelta(days=7): "weeks"}


def performance_headline(result: Result) -> str:
    """Empty for a result that does not know."""
    kpi, unit = sentences.kpi_quantity(result), sentences.kpi_unit(result)
    if result.compared and (difference := result.difference):
        before, after = sentences.kpi_numbers(result, [difference.before, difference.after])
        if difference.change and not sentences.is_sure(difference.change):
            return capitalised(f"{kpi} averaged {with_unit(before, unit)} before, and {after} after.")
        way = "rose" if difference.after > difference.before else "fell"
        went = "stayed at" if before == after else f"{way} from {before} to"
        return capitalised(f"{kpi} {went} {with_unit(after, unit)}.")
    if (did := result.performance) is None:
        return ""
    mean, *usual = levels(result, did)
    against = f", against a usual {usual[0]}" if usual else ""
    return capitalised(f"{kpi} averaged {with_unit(mean, unit)} {during(result, did.period)}{against}.")


def levels(result: Result, did: Performance) -> list[str]:
    """The mean, the usual level and its range, as far as they are known, rounded alike."""
    known = [value for value in (did.mean, did.usual, did.low, did.high) if value is not None]
    return sentences.kpi_numbers(result, known)


def usual_label(result: Result) -> str:
    """A step counts as usual a little beyond the range, which is printed beside this label."""
    if (did := result.performance) is None or not did.standing:
        return ""
    if did.low is not None and did.high is not None and not did.low <= did.mean <= did.high:
        mean, *_, low, high = levels(result, did)
        if mean not in (low, high):
            return f"A little {'below' if did.mean < did.low else 'above'} its usual range"
    return "In its usual range"


def performance_detail(result: Result) -> str:
    did = result.performance
    if result.compared and result.difference:
        said = [_change(result, result.difference), _limits(result, did) if did else None]
    else:
        said = [_limits(result, did), _since(result, did), _range(result, did)] if did else []
    return " ".join(filter(None, said))


def during(result: Result, span: Period) -> str:
    words = period(span.start, span.end, result.timezone)
    return f"from {words}" if " to " in words else f"on {words}"


def _step_name(did: Performance) -> str:
    """In the plural. A day on which the clocks change is still a day."""
    length = did.period.end - did.period.start
    named = (name for step, name in _STEP_NAMES.items() if abs(length - step) <= step / 24)
    return next(named, f"periods of {duration(length.total_seconds())}")


def last_steps(did: Performance, times: Sequence[datetime]) -> str:
    """Such as "28 days". A trend leaves out the steps that have no readings."""
    spanned = (times[-1] - times[0]) / (did.period.end - did.period.start)
    return f"{len(times)} {_step_name(did)}{' with readings' if spanned > len(times) - 0.5 else ''}"


def _range(result: Result, did: Performance) -> str:
    if did.usual is None or did.low is None or did.high is None:
        return "There is too little history to say what is usual."
    low, high = levels(result, did)[2:]
    usual = result.difference.before_period if result.difference else None
    going_by = f", going by {period(usual.start, usual.end, result.timezone)}" if usual else ""
    return f"Nine in ten usual {_step_name(did)} lie between {low} and {high}{going_by}."


def _since(result: Result, did: Performance) -> str | None:
    if did.since is None or did.standing not in ("higher", "lower"):
        return None
    return f"It has been {did.standing} since {moment(did.since, result.timezone)}."


def _limits(result: Result, did: Performance) -> str | None:
    low, high = (
        None if limit is None else exact(sentences.kpi_level(result, limit))
        for limit in (did.low_limit, did.high_limit)
    )
    if did.hours_outside is None or not (low or high):
        return None
    if low and high:
        outside = f"outside its limits of {low} to {high}"
    else:
        outside = f"below its limit of {low}" if low else f"above its limit of {high}"
    it = "In the second period it" if result.compared else "It"
    if not did.hours_outside:
        return f"{it} was never {outside}."
    return f"{it} was {outside} for {duration(3600 * did.hours_outside)}."


def _change(result: Result, difference: Difference) -> str | None:
    if difference.change is None:
        return None
    change = sentences.estimate_words(result, difference.change, unit=True)
    chance = "more than chance gives" if sentences.is_sure(difference.change) else "which chance could give"
    return f"The change is {change}, {chance}."


@dataclass(frozen=True)
class Step:
    departure: float  # from the usual level, from -1 to 1
    outside: bool  # the usual range


@dataclass(frozen=True)
class SmallTrend:
    """The last steps, for mail and the terminal, which cannot draw a line."""

    steps: list[Step | None]
    blocks: str
    span: str  # such as "Last 28 days, 61.2 to 72.3"
    key: str  # to the bars


def small_trend(result: Result) -> SmallTrend | None:
    did = result.performance
    if did is None or did.trend is None or result.compared:
        return None
    values = did.trend.values[-_MOST_STEPS:]
    known = [value for value in values if value is not None]
    if len(known) < 3:
        return None
    middle = fmean(known) if did.usual is None else did.usual
    low, high = (min(known), max(known)) if did.low is None or did.high is None else (did.low, did.high)
    bottom, top = min(*known, low), max(*known, high)
    reach = max(top - middle, middle - bottom) or 1.0
    steps = [None if one is None else Step((one - middle) / reach, not low <= one <= high) for one in values]
    blocks = "".join(
        "·" if one is None else _BLOCKS[round(7 * (one - bottom) / (top - bottom or 1.0))] for one in values
    )
    lowest, highest = sentences.kpi_numbers(result, [min(known), max(known)])
    span = f"Last {last_steps(did, did.trend.times[-_MOST_STEPS:])}, {lowest} to {highest}"
    key = "their mean" if did.usual is None else "the usual level; dark ones are outside its range"
    return SmallTrend(steps, blocks, span, f"Bars start at {key}.")
