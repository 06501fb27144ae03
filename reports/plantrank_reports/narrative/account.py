"""Why the KPI differs: the account in its own unit, and the tags that moved most."""

from dataclasses import dataclass
from statistics import pstdev

from plantrank_reports.formats import duration, numbers, signed, with_unit
from plantrank_reports.narrative import sentences
from plantrank_reports.narrative.performance import during
from plantrank_reports.narrative.ranking import label_of, unit_of, with_short_labels
from plantrank_reports.result import Difference, Event, MovedTag, Result

_MOST_SWITCHED_OFF = 2
_MOST_RARE_SPANS = 3  # a tag that goes off more often does so as a matter of course
_BRIEF = 0.02  # of the window
_RANGE_IN_DEVIATIONS = 3.29  # the width that holds nine in ten


@dataclass(frozen=True)
class Account:
    heading: str
    lines: list[str]  # the causes, largest first, and then the rest


@dataclass(frozen=True)
class Moved:
    label: str
    now: str
    usual: str
    usual_range: str
    rose: bool

    @property
    def words(self) -> str:
        way = "up" if self.rose else "down"
        return f"{self.label}: {self.now}, {way} from {self.usual} ({self.usual_range})"


def kpi_differs(result: Result) -> bool:
    did = result.performance
    of_the_kpi = [found for found in result.findings if found.kind in ("kpi_change", "kpi_shift")]
    return (
        result.compared
        or (did is not None and (did.standing in ("higher", "lower") or bool(did.hours_outside)))
        or any(found.state != "resolved" for found in of_the_kpi)
    )


def account_of(result: Result) -> Account | None:
    """None while the KPI is as usual, since an account of noise would be read as a story."""
    if (difference := result.difference) is None or not kpi_differs(result):
        return None
    did = result.performance
    if not (difference.lines or result.compared) and did and did.standing == "usual":
        return None
    amounts = [difference.after - difference.before, difference.before, difference.after]
    # Rounded as the levels are.
    gap = signed(numbers([sentences.kpi_amount(result, one) for one in amounts])[0])
    heading = "What accounts for " + (
        "it" if result.compared else f"the {with_unit(gap, sentences.amount_unit(result))}"
    )
    if difference.after_period and did and difference.after_period != did.period:
        heading += f" {during(result, difference.after_period)}"
    lines = [with_short_labels(result, line.sentence) for line in difference.lines]
    tried = [with_short_labels(result, line.sentence) for line in difference.tried]
    return Account(heading, [*lines, *filter(None, [_rest(result, difference)]), *tried])


def _rest(result: Result, difference: Difference) -> str | None:
    if not difference.lines:
        return "No tag can be shown to account for it."
    if difference.rest is None:
        return None
    rest = sentences.estimate_words(result, difference.rest)
    if sentences.is_sure(difference.rest):
        return f"That leaves {rest}, which no single tag accounts for."
    return f"That leaves {rest}, which may be chance."


def moved_tags(result: Result) -> list[Moved]:
    return [_moved(result, tag) for tag in result.difference.moved] if result.difference else []


def _moved(result: Result, tag: MovedTag) -> Moved:
    now, usual, low, high = numbers([tag.now, tag.usual, tag.low, tag.high])
    return Moved(
        label_of(result, tag.tag),
        with_unit(now, unit_of(result, tag.tag)),
        usual,
        f"{low} to {high}",
        tag.distance > 0,
    )


def switched_off(result: Result) -> list[str]:
    """Tags that were off while the KPI stood a standard deviation or more from its other rows."""
    told = [
        (event, [event.kpi_during, event.kpi_otherwise])
        for event in result.events
        if event.hours  # rows with no times have none
        if event.what == "off" and event.kpi_during is not None and event.kpi_otherwise is not None
        if _is_unusual(result, event) or _is_in_the_account(result, event)
        if abs(event.kpi_during - event.kpi_otherwise) > _deviation(result)
    ]
    told.sort(key=lambda item: -item[0].hours * abs(item[1][0] - item[1][1]))
    return [_off_sentence(result, event, means) for event, means in told[:_MOST_SWITCHED_OFF]]


def _is_unusual(result: Result, event: Event) -> bool:
    window_hours = result.rows * (result.interval_seconds or 0) / 3600
    return len(event.spans) <= _MOST_RARE_SPANS and event.hours >= _BRIEF * window_hours


def _is_in_the_account(result: Result, event: Event) -> bool:
    if result.difference is None or not kpi_differs(result):
        return False
    named = [player for line in result.difference.lines for player in line.players]
    return event.tag in [*named, *(moved.tag for moved in result.difference.moved)]


def _deviation(result: Result) -> float:
    """Of the usual steps, or without them of the window."""
    did = result.performance
    if did and did.low is not None and did.high is not None:
        return (did.high - did.low) / _RANGE_IN_DEVIATIONS
    return pstdev([one for one in (result.trace.values if result.trace else []) if one is not None] or [0.0])


def _off_sentence(result: Result, event: Event, means: list[float]) -> str:
    while_off, otherwise = sentences.kpi_numbers(result, means)
    when = during(result, event.spans[0]) if len(event.spans) == 1 else "in this period"
    return (
        f"{label_of(result, event.tag)} was off for {duration(3600 * event.hours)} {when}. Meanwhile "
        f"{sentences.kpi_quantity(result)} averaged {with_unit(while_off, sentences.kpi_unit(result))}, "
        f"against {otherwise} otherwise."
    )
