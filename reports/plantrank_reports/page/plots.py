"""The line charts of a result: the KPI, a faulty instrument, effects, and shares over time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from plantrank_reports.formats import capitalised, listing, moment, numbers, percent, period, with_unit
from plantrank_reports.narrative import sentences
from plantrank_reports.narrative.effects import effect_sentence, shown_effects
from plantrank_reports.narrative.ranking import SHARE_MEASURES, label_of, ordered_measures, places, unit_of
from plantrank_reports.page.axes import number_axis, time_axis
from plantrank_reports.page.charts import Band, Line, LineChart, Point, heights
from plantrank_reports.result import Effect, Finding, Period, Result, Trace

_MOST_LINES = 5
_MOST_POINTS = 400
_MOST_MARKS = 10
_MARKS_APART = 7  # percent of the width, so that their letters do not touch on a phone

Level = Callable[[float], float]  # from a stored value to the one shown


def _titled(label: str, unit: str | None) -> str:
    return f"{label} ({unit})" if unit else label


def _kpi_title(result: Result) -> str:
    return _titled(capitalised(sentences.kpi_quantity(result)), sentences.kpi_unit(result))


def kpi_chart(result: Result, shift: Finding | None = None) -> LineChart | None:
    bands = [_band("Plant stopped", "stop", result.stops)]
    if shift and shift.began and result.end and shift.state != "resolved":
        bands.append(_band("Shifted", "event", [Period(start=shift.began, end=result.end)]))
    return _trace_chart(result, result.trace, _kpi_title(result), bands, partial(sentences.kpi_level, result))


def fault_chart(result: Result, finding: Finding) -> LineChart | None:
    if finding.fault is None or (trace := finding.fault.trace) is None:
        return None
    title = _titled(label_of(result, trace.tag), unit_of(result, trace.tag))
    bands = [_band("Plant stopped", "stop", result.stops), _band("Faulty", "event", finding.fault.spans)]
    return _trace_chart(result, trace, title, bands)


def on_one_scale(charts: list[LineChart | None]) -> list[LineChart | None]:
    y = number_axis(heights(line for chart in charts if chart for line in chart.lines))
    return [chart and replace(chart, y=y) for chart in charts]


def _band(label: str, style: str, spans: Sequence[Period]) -> Band:
    return Band(label, style, [(span.start.timestamp(), span.end.timestamp()) for span in spans])


def _trace_chart(
    result: Result, trace: Trace | None, title: str, bands: list[Band], level: Level = float
) -> LineChart | None:
    if trace is None:
        return None
    seconds = [time.timestamp() for time in trace.times]
    measured = Line("Measured", "line1", _points(seconds, trace.values, level))
    expected = Line("Predicted from the baseline", "reference", _points(seconds, trace.expected or [], level))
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


@dataclass(frozen=True)
class EffectPanel:
    name: str
    sentence: str | None
    curve: LineChart | None
    states: list[tuple[str, str]]  # in place of a curve: each state, with the KPI's value in it


def effect_panels(result: Result, before: Result | None = None) -> list[EffectPanel]:
    """The curves share one vertical scale, so that a small effect looks small."""
    effects = shown_effects(result)
    earlier = shown_effects(before) if before and before.target_state == result.target_state else {}
    curves = on_one_scale([_curve(result, player, earlier.get(player)) for player in effects])
    return [
        EffectPanel(
            sentences.player_name(result, player),
            effect_sentence(result, player),
            curve,
            [] if curve else _states(result, effect),
        )
        for (player, effect), curve in zip(effects.items(), curves, strict=True)
    ]


def _curve(result: Result, player: str, earlier: Effect | None) -> LineChart | None:
    def line(label: str, style: str, drawn: Effect) -> Line:
        xs = [x for x in drawn.x if not isinstance(x, str)]
        return Line(label, style, _points(xs, drawn.y, partial(sentences.kpi_level, result)))

    effect = result.effects[player]
    if isinstance(effect.x[0], str):
        return None
    lines = [line("Before", "reference", earlier)] if earlier and earlier.tag == effect.tag else []
    lines.append(line("After", "line1", effect))
    x, y = number_axis(x for one in lines for x, _ in one.points), number_axis(heights(lines))
    x_title = _titled(label_of(result, effect.tag), unit_of(result, effect.tag))
    return LineChart(_kpi_title(result), effect_sentence(result, player) or "", x, y, lines, x_title=x_title)


def _states(result: Result, effect: Effect) -> list[tuple[str, str]]:
    ys, states = zip(*sorted(zip(effect.y, map(str, effect.x), strict=True), reverse=True), strict=True)
    return list(
        zip(
            states,
            (with_unit(y, sentences.kpi_unit(result)) for y in sentences.kpi_numbers(result, ys)),
            strict=True,
        )
    )


@dataclass(frozen=True)
class Timeline:
    chart: LineChart
    events: list[tuple[str, str, str]]  # each finding's letter on the chart, its date and its headline


def shares_timeline(result: Result, history: Sequence[Result]) -> Timeline | None:
    """The shares of the players that lead or drifted. A window with no ranking leaves a gap."""
    measure = next((name for name in ordered_measures(result) if name in SHARE_MEASURES), None)
    if measure is None or result.end is None:
        return None
    windows = {past.end: past for past in history if past.end and past.end < result.end} | {
        result.end: result
    }
    ends = sorted(windows, reverse=True)[:: math.ceil(len(windows) / _MOST_POINTS)][::-1]
    shares = {
        end.timestamp(): windows[end].measures[measure]
        if measure in ordered_measures(windows[end]) and windows[end].response == result.response
        else {}
        for end in ends
    }
    if sum(map(bool, shares.values())) < 2:
        return None
    players = _followed_players(result, measure)
    lines = [
        Line(
            label_of(result, player),
            f"line{line_idx}",
            [(x, scores[player].value if player in scores else None) for x, scores in shares.items()],
        )
        for line_idx, player in enumerate(players, 1)
    ]
    latest = [f"{label_of(result, name)} {percent(result.measures[measure][name].value)}" for name in players]
    x, y = time_axis(ends[0], ends[-1], result.timezone), number_axis([0.0, *heights(lines)], shares=True)
    marks: dict[float, str] = {}
    events = []
    for raised, finding in _raised(windows)[-_MOST_MARKS:]:
        if not marks or x.at(raised.timestamp()) - x.at(max(marks)) >= _MARKS_APART:
            marks[raised.timestamp()] = chr(ord("A") + len(marks))
        events.append((marks[max(marks)], moment(raised, result.timezone), finding.headline))
    description = f"Shares over time. The latest are {listing(latest, _MOST_LINES)}."
    return Timeline(
        LineChart("Share in each window", description, x, y, lines, marks=marks, named=True), events
    )


def _followed_players(result: Result, measure: str) -> list[str]:
    scores = result.measures[measure]
    moved = [move.player for found in result.findings for move in found.moves if move.player in scores]
    leading = [place.player for place in places(result, measure) if place.position]
    chosen = list(dict.fromkeys([*leading[:1], *moved, *leading]))[:_MOST_LINES]
    return sorted(chosen, key=lambda player: scores[player].rank)


def _raised(windows: dict[datetime, Result]) -> list[tuple[datetime, Finding]]:
    return [
        (end, found) for end in sorted(windows) for found in windows[end].findings if found.state == "new"
    ]
