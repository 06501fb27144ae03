"""Charts over time: the KPI's last steps, the KPI in the window, and a faulty instrument."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from plantrank_reports.formats import capitalised, numbers, period
from plantrank_reports.narrative import sentences
from plantrank_reports.narrative.performance import last_steps
from plantrank_reports.narrative.ranking import label_of, unit_of
from plantrank_reports.page.axes import number_axis, time_axis
from plantrank_reports.page.charts import Band, Line, LineChart, Point, Ribbon, heights
from plantrank_reports.result import Finding, Period, Result, Trace

Level = Callable[[float], float]  # from a stored value to the one shown


def _titled(label: str, unit: str | None) -> str:
    return f"{label} ({unit})" if unit else label


def kpi_title(result: Result) -> str:
    return _titled(capitalised(sentences.kpi_quantity(result)), sentences.kpi_unit(result))


def tag_title(result: Result, tag: str) -> str:
    return _titled(label_of(result, tag), unit_of(result, tag))


def kpi_points(result: Result, xs: Sequence[float], ys: Sequence[float | None]) -> list[Point]:
    return _points(xs, ys, partial(sentences.kpi_level, result))


def seconds_of(trace: Trace) -> list[float]:
    return [time.timestamp() for time in trace.times]


def trend_chart(result: Result) -> LineChart | None:
    """A point for each of the last steps, against the usual range."""
    did = result.performance
    if did is None or did.trend is None or result.compared:
        return None
    points = kpi_points(result, seconds_of(did.trend), did.trend.values)
    known = [(x, y) for x, y in points if y is not None]
    if len(known) < 2:
        return None
    x = time_axis(did.trend.times[0], did.trend.times[-1], result.timezone)
    lines = [Line("", "line1", points), Line("", "latest", known[-1:], joined=False)]
    ribbon = None
    if did.low is not None and did.high is not None:
        low, high = (sentences.kpi_level(result, end) for end in (did.low, did.high))
        ribbon = Ribbon("Usual range", "usual", [x.low, x.high], [low, low], [high, high])
    title = f"Means of the last {last_steps(did, did.trend.times)}"
    lowest, highest = numbers([min(y for _, y in known), max(y for _, y in known)])
    y = number_axis([*heights(lines), *([*ribbon.low, *ribbon.high] if ribbon else [])])
    chart = LineChart(title, f"{title}: between {lowest} and {highest}.", x, y, lines, ribbon=ribbon)
    return _with_limits(result, chart)


def kpi_chart(result: Result, finding: Finding | None = None) -> LineChart | None:
    bands = [_band("Plant stopped", "stop", result.stops)]
    if finding and finding.began and result.end:
        bands.append(_band("Since it began", "event", [Period(start=finding.began, end=result.end)]))
    chart = _trace_chart(result, result.trace, kpi_title(result), bands, partial(sentences.kpi_level, result))
    if chart and finding and finding.change:  # it is about the level, not about what the tags predict
        usual = kpi_points(result, [chart.x.low, chart.x.high], [finding.change.usual] * 2)
        lines = [Line("Usual", "reference", usual), chart.lines[-1]]
        chart = replace(chart, lines=lines, y=number_axis(heights(lines)))
    return chart and _with_limits(result, chart)


def fault_chart(result: Result, finding: Finding) -> LineChart | None:
    if finding.fault is None or (trace := finding.fault.trace) is None:
        return None
    bands = [_band("Plant stopped", "stop", result.stops), _band("Faulty", "event", finding.fault.spans)]
    return _trace_chart(result, trace, tag_title(result, trace.tag), bands)


def on_one_scale(charts: list[LineChart | None]) -> list[LineChart | None]:
    y = number_axis(heights(line for chart in charts if chart for line in chart.lines))
    return [chart and replace(chart, y=y) for chart in charts]


def _with_limits(result: Result, chart: LineChart) -> LineChart:
    """Only limits within a chart's height of the data, since a distant one would flatten it."""
    did, y = result.performance, chart.y
    given = [limit for limit in ((did.low_limit, did.high_limit) if did else ()) if limit is not None]
    limits = [sentences.kpi_level(result, limit) for limit in given]
    if not (near := [limit for limit in limits if 2 * y.low - y.high <= limit <= 2 * y.high - y.low]):
        return chart
    points = [point for one in near for point in ((chart.x.low, one), (chart.x.high, one), (0.0, None))]
    if not all(y.low < limit < y.high for limit in near):
        y = number_axis([y.low, y.high, *near])
    return replace(chart, y=y, lines=[*chart.lines, Line("Limit", "limit", points)])


def _band(label: str, style: str, spans: Sequence[Period]) -> Band:
    return Band(label, style, [(span.start.timestamp(), span.end.timestamp()) for span in spans])


def _trace_chart(
    result: Result, trace: Trace | None, title: str, bands: list[Band], level: Level = float
) -> LineChart | None:
    if trace is None:
        return None
    seconds = seconds_of(trace)
    measured = Line("Measured", "line1", _points(seconds, trace.values, level))
    expected = Line("Predicted from the tags", "reference", _points(seconds, trace.expected or [], level))
    if not (seen := heights([measured])):
        return None
    lines = [expected, measured] if heights([expected]) else [measured]
    start, end = min(trace.times[0], result.start or trace.times[0]), result.end or trace.times[-1]
    lowest, highest = numbers([min(seen), max(seen)])
    description = f"{title}, {period(start, end, result.timezone)}: between {lowest} and {highest}."
    return LineChart(
        title, description, time_axis(start, end, result.timezone), number_axis(heights(lines)), lines, bands
    )


def _points(xs: Sequence[float], ys: Sequence[float | None], level: Level) -> list[Point]:
    return [(x, None if y is None else level(y)) for x, y in zip(xs, ys, strict=False)]
