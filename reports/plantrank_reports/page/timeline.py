"""The shares of the leading players over earlier windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from plantrank_reports.formats import listing, moment, percent
from plantrank_reports.narrative.ranking import SHARE_MEASURES, label_of, ordered_measures, places
from plantrank_reports.page.axes import number_axis, time_axis
from plantrank_reports.page.charts import Line, LineChart, heights
from plantrank_reports.result import Finding, Result

_MOST_LINES = 5
_MOST_POINTS = 400
_MOST_MARKS = 10
_MARKS_APART = 7  # percent of the width, so that their letters do not touch on a phone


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
    leading = [player for place in places(result, measure) if place.position for player in place.players]
    chosen = list(dict.fromkeys([*leading[:1], *moved, *leading]))[:_MOST_LINES]
    return sorted(chosen, key=lambda player: scores[player].rank)


def _raised(windows: dict[datetime, Result]) -> list[tuple[datetime, Finding]]:
    return [
        (end, found) for end in sorted(windows) for found in windows[end].findings if found.state == "new"
    ]
