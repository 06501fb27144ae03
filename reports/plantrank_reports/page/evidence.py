"""What shows an effect: its curve over the rows behind it, the tag's trend over the KPI's, and a change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from plantrank_reports.formats import numbers, signed, with_unit
from plantrank_reports.narrative import sentences
from plantrank_reports.narrative.effects import place_remark
from plantrank_reports.narrative.ranking import Place, label_of, leading_places, spokesman
from plantrank_reports.page.axes import Axis, number_axis
from plantrank_reports.page.charts import Line, LineChart, Ribbon, heights
from plantrank_reports.page.plots import kpi_chart, kpi_points, kpi_title, seconds_of, tag_title
from plantrank_reports.result import ChangedEffect, Effect, Result

_MOST_PANELS = 6
_MOST_STATES = 8
_STRAYS = 0.01  # of the points at each end, which may fall off the chart


@dataclass(frozen=True)
class Panel:
    name: str
    words: str
    curve: LineChart | None
    states: list[tuple[str, str, str]]  # in place of a curve: each state, its rows, and the KPI there
    trend: LineChart | None


def evidence_panels(result: Result) -> list[Panel]:
    """The curves share one vertical scale, so that a small effect looks small."""
    told = [(place, result.effects.get(spokesman(result, place.players))) for place in leading_places(result)]
    shown = [(place, effect) for place, effect in told if effect][:_MOST_PANELS]
    reach = [y for _, effect in shown if not _is_state(effect) for y in _reach(effect)]
    y = number_axis(sentences.kpi_level(result, value) for value in reach)
    return [_panel(result, place, effect, y) for place, effect in shown]


def _is_state(effect: Effect) -> bool:
    return isinstance(effect.x[0], str)


def _reach(effect: Effect) -> list[float]:
    return [*effect.y, *effect.observed, *_bulk([y for _, y in effect.points])]


def _bulk(values: Sequence[float]) -> list[float]:
    n_strays = int(_STRAYS * len(values))
    return sorted(values)[n_strays : len(values) - n_strays]


def _panel(result: Result, place: Place, effect: Effect, y: Axis) -> Panel:
    words = place_remark(result, place, in_full=True)
    name = sentences.place_name(result, place)
    if _is_state(effect):
        return Panel(name, words, None, _states(result, effect), None)
    return Panel(name, words, _curve(result, effect, y, words or name), [], _trend(result, effect))


def _curve(result: Result, effect: Effect, y: Axis, description: str) -> LineChart:
    xs = [x for x in effect.x if not isinstance(x, str)]
    x = number_axis([*xs, *_bulk([x for x, _ in effect.points])])
    rows = kpi_points(result, [x for x, _ in effect.points], [y for _, y in effect.points])
    inside = [(a, b) for a, b in rows if b is not None and x.low <= a <= x.high and y.low <= b <= y.high]
    lines = [Line("Rows", "scatter", inside, joined=False)]
    if not effect.observed:
        lines.append(Line("In the model", "line1", kpi_points(result, xs, effect.y)))
    else:
        lines.append(Line("Mean", "mean" if effect.own else "line1", kpi_points(result, xs, effect.observed)))
        lines.append(
            Line("Other tags held equal", "line1", kpi_points(result, xs, effect.y if effect.own else []))
        )
    low, high = ([sentences.kpi_level(result, one) for one in edge] for edge in (effect.y_low, effect.y_high))
    earlier = f", {sentences.rows_words(result, effect.shifted)} earlier" if effect.shifted else ""
    return LineChart(
        kpi_title(result),
        description,
        x,
        y,
        [line for line in lines if line.points],
        ribbon=Ribbon("Likely range (95%)", "likely", xs, low, high) if low and effect.own else None,
        x_title=tag_title(result, effect.tag) + earlier,
    )


def _trend(result: Result, effect: Effect) -> LineChart | None:
    if effect.trace is None or (chart := kpi_chart(result)) is None:
        return None
    moved = f", moved {sentences.rows_words(result, effect.shifted)} later" if effect.shifted else ""
    points = list(zip(seconds_of(effect.trace), effect.trace.values, strict=False))
    tag = Line(f"{tag_title(result, effect.tag)}{moved}, right scale", "overlay", points)
    if not heights([tag]):
        return None
    kpi = next(line for line in chart.lines if line.style == "line1")
    lines = [
        replace(kpi, label=label_of(result, result.target)),
        replace(tag, axis=number_axis(heights([tag]))),
    ]
    description = f"The trend of {label_of(result, effect.tag)}{moved} over the KPI's."
    return replace(chart, description=description, y=number_axis(heights([kpi])), lines=lines, bands=())


def _states(result: Result, effect: Effect) -> list[tuple[str, str, str]]:
    """The commonest states, the highest KPI first."""
    means, rows = effect.observed or effect.y, effect.rows or [0] * len(effect.x)
    common = sorted(range(len(means)), key=lambda i: -rows[i])[:_MOST_STATES]
    common.sort(key=lambda i: -means[i])
    written = sentences.kpi_numbers(result, [means[i] for i in common])
    return [
        (str(effect.x[i]), f"{rows[i]:,}" if rows[i] else "", with_unit(mean, sentences.kpi_unit(result)))
        for i, mean in zip(common, written, strict=True)
    ]


def changed_effect_chart(result: Result, changed: ChangedEffect) -> LineChart | None:
    if not changed.x:
        return None
    lines = [
        Line("Before", "reference", kpi_points(result, changed.x, changed.y_before)),
        Line("After" if result.compared else "Now", "line1", kpi_points(result, changed.x, changed.y_after)),
    ]
    before = signed(numbers([sentences.kpi_amount(result, changed.before)], 2)[0])
    after = sentences.estimate_words(result, changed.after, unit=True)
    return LineChart(
        f"{kpi_title(result)}, other tags held equal",
        f"The effect of {label_of(result, changed.tag)} was {before}, and is {after}.",
        number_axis(changed.x),
        number_axis(heights(lines)),
        lines,
        x_title=tag_title(result, changed.tag),
    )
