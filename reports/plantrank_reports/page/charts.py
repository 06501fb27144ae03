"""The three kinds of chart, laid out for the macros in templates/charts.html."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from plantrank_reports.page.axes import Axis, number_axis

Point = tuple[float, float | None]


@dataclass(frozen=True)
class Line:
    label: str
    style: str  # a CSS class
    points: Sequence[Point]  # None breaks the line
    axis: Axis | None = None  # a vertical scale of its own, on the right
    joined: bool = True  # otherwise only its points are drawn


@dataclass(frozen=True)
class Band:
    label: str
    style: str
    spans: Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Ribbon:
    """The area between two lines."""

    label: str
    style: str
    x: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]


@dataclass(frozen=True)
class LineChart:
    title: str
    description: str  # for a reader who cannot see it
    x: Axis
    y: Axis
    lines: Sequence[Line]
    bands: Sequence[Band] = ()
    ribbon: Ribbon | None = None
    marks: dict[float, str] = field(default_factory=dict)
    x_title: str = ""
    named: bool = False  # even a single line needs the legend

    @property
    def visible_bands(self) -> list[Band]:
        return [band for band in self.bands if self.area(band)]

    @property
    def right(self) -> Axis | None:
        return next((line.axis for line in self.lines if line.axis), None)

    def path(self, line: Line) -> str:
        steps, drawing = [], False
        for x, y in line.points:
            if y is not None:
                spot = self._spot(x, y, line.axis)
                steps.append(f"L{spot}" if drawing else f"M{spot}h0")  # h0 shows a lone point as a dot
            drawing = line.joined and y is not None
        return "".join(steps)

    def outline(self, ribbon: Ribbon) -> str:
        edges = [*zip(ribbon.x, ribbon.high, strict=True), *[*zip(ribbon.x, ribbon.low, strict=True)][::-1]]
        return f"M{'L'.join(self._spot(x, y) for x, y in edges)}z"

    def _spot(self, x: float, y: float, axis: Axis | None = None) -> str:
        return f"{self.x.at(x):g} {100 - (axis or self.y).at(y):.1f}"

    def area(self, band: Band) -> str:
        edges = sorted({(round(self.x.at(start), 1), round(self.x.at(end), 1)) for start, end in band.spans})
        return "".join(f"M{left:g} 0H{right:g}V100H{left:g}z" for left, right in edges if right > left)


def heights(lines: Iterable[Line]) -> list[float]:
    return [y for line in lines for _, y in line.points if y is not None]


@dataclass(frozen=True)
class Bar:
    """A row of a bar chart. One that is `nested` is a part of the row above."""

    label: str
    text: str
    value: float
    interval: tuple[float, float] | None = None
    earlier: float | None = None
    mark: str = ""
    note: str = ""
    nested: bool = False
    detail: str = ""  # the bar in words


def bar_axis(bars: Iterable[Bar], *, shares: bool) -> Axis:
    ends = [end for bar in bars for end in (bar.value, bar.earlier, *(bar.interval or ())) if end is not None]
    if shares:  # a share that is slightly negative is no share
        ends = [min(max(end, 0.01), 1.0) for end in ends]
    return number_axis([0.0, *ends], shares=shares)


@dataclass(frozen=True)
class Box:
    """A notched box plot, after McGill, Tukey and Larsen. Whiskers reach 1.5 box lengths at most."""

    median: float
    quartiles: tuple[float, float]
    notch: tuple[float, float]  # about a 95% interval for the median
    whiskers: tuple[float, float]
    outliers: list[float]

    def path(self, axis: Axis) -> str:
        """In a frame 10 high."""
        median = axis.at(self.median)
        q1, q3, n1, n3, w1, w3 = map(axis.at, (*self.quartiles, *self.notch, *self.whiskers))
        outline = f"M{q1} 1H{n1}L{median} 3L{n3} 1H{q3}V9H{n3}L{median} 7L{n1} 9H{q1}z"
        return f"{outline}M{median} 3V7M{q1} 5H{w1}m0-2v4M{q3} 5H{w3}m0-2v4"

    def dots(self, axis: Axis) -> str:
        return "".join(f"M{x} 5h0" for x in sorted({round(axis.at(value), 1) for value in self.outliers}))


def notched_box(values: Sequence[float]) -> Box:
    q1, median, q3 = statistics.quantiles(values, n=4, method="inclusive")
    reach, notch = 1.5 * (q3 - q1), 1.57 * (q3 - q1) / len(values) ** 0.5
    inside = [q1, q3, *(value for value in values if q1 - reach <= value <= q3 + reach)]
    low, high = min(inside), max(inside)
    outliers = [value for value in values if not low <= value <= high]
    return Box(median, (q1, q3), (median - notch, median + notch), (low, high), outliers)
