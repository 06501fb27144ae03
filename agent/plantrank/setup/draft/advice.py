"""What a table suggests for its config: the pace, kinds of tags, linked tags and a running filter."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from plantrank.model.links import link_strengths
from plantrank.table.arrays import only_rises
from plantrank.table.grid import pick_interval
from plantrank.table.table import Table
from plantrank_connectors.durations import format_duration

USUAL_WINDOW = timedelta(days=28)
LONGEST_WINDOW = timedelta(weeks=52)
ECHO = 0.97  # a tag this close to the target may be computed from it

_DAY, _WEEK = timedelta(days=1), timedelta(weeks=1)
_FEWEST_VALUES = 150  # of the target in a window
_MOST_ROWS = 4100  # in a window: four weeks of 10-minute rows
_LAB_SPACING = 8  # times the process tags' spacing, and at least...
_LAB_PAUSE = timedelta(hours=2)
_FEW_CODES = 8
_ANGLE_NAME = re.compile(r"direction|angle|azimuth|heading|yaw|(?<![a-z])dir(?![a-z])", re.IGNORECASE)
_RUNNING_STATE = re.compile(r"run(ning)?|on(line)?|producing|production|operating", re.IGNORECASE)


@dataclass(frozen=True)
class TagAdvice:
    key: str
    value: str
    why: str
    sure: bool


@dataclass(frozen=True)
class Pace:
    interval: timedelta
    window: timedelta
    stale_after: timedelta | None  # where the whole source is usually silent for days
    tags: dict[str, TagAdvice]  # for a target that is seldom sampled


def sample_spacing(table: Table, tag: str) -> timedelta | None:
    facts = table.tags[tag]
    if facts.regular:
        return facts.hold
    assert table.sample_counts is not None
    counts = table.sample_counts[tag]
    counts = counts[counts > 0]
    return pd.Series(counts.index).diff().median() / counts.median() if len(counts) > 1 else None


def suggest_pace(table: Table, own_tags: Sequence[str], extent: timedelta) -> Pace:
    """A row is no shorter than the spacing of the samples that explain it, and no longer than a day.

    `own_tags` are the target, or its formula's inputs.
    """
    sampled = (tag for tag, facts in table.tags.items() if not facts.inputs)
    spacings = {tag: spacing for tag in sampled if (spacing := sample_spacing(table, tag))}
    owns = {tag: spacings.pop(tag, timedelta(0)) for tag in own_tags}
    own = max(owns.values())
    usual = sorted(spacings.values())[len(spacings) // 2] if spacings else own
    seldom = {tag: spacing for tag, spacing in owns.items() if spacing > _DAY}
    pauses = seldom | {tag: pause for tag in own_tags if (pause := _pause_of_lab(table, tag, usual))}
    slowest = max(owns, key=owns.__getitem__)
    spacing = max(own, usual) if table.tags[slowest].regular and not pauses else usual
    wanted = _WEEK * ceil(_FEWEST_VALUES * max(pauses.values(), default=spacing) / _WEEK)
    window = fit_window(min(max(USUAL_WINDOW, wanted), LONGEST_WINDOW), extent)
    if own and not pauses and window / spacing < _FEWEST_VALUES:
        spacing = min(own, spacing)
    interval = min(pick_interval(max(spacing, window / _MOST_ROWS / 0.9), timedelta(0)), _DAY)
    # A lab result is set against the time before it, which is wrong for tags that were noted along with it.
    tags = {
        tag: _lab(pause, sure=True)
        if pause >= _LAB_SPACING * usual
        else TagAdvice("max_hold", format_duration(interval), f"{_seldom(pause)}, and each counts once", True)
        for tag, pause in pauses.items()
    }
    stale_after = max(_WEEK, 3 * ceil(usual / _DAY) * _DAY) if usual > _DAY else None
    return Pace(interval, max(window, 2 * interval), stale_after, tags)


def fit_window(window: timedelta, extent: timedelta) -> timedelta:
    """The window, or the data's extent in whole days or hours if that is shorter."""
    unit = _DAY if extent >= 3 * _DAY else timedelta(hours=1)
    return window if extent >= window else max(extent // unit, 1) * unit


def suggest_kinds(table: Table) -> dict[str, TagAdvice]:
    assert table.interval is not None
    kinds = {}
    for tag, facts in table.tags.items():
        values = table.frame[tag].dropna().to_numpy()
        if facts.kind != "number" or facts.inputs or len(values) < 20:
            continue
        distinct = np.unique(values)
        if pause := _pause_of_lab(table, tag, table.interval):
            kinds[tag] = _lab(pause, sure=False)
        elif only_rises(values):
            kinds[tag] = TagAdvice("kind", "counter", "it only rises, so its rate is used", sure=True)
        elif _ANGLE_NAME.search(tag) and 0 <= distinct[0] < 45 and 315 < distinct[-1] <= 360:
            kinds[tag] = TagAdvice("kind", "angle", "it goes round from 0 to 360", sure=True)
        elif 2 < len(distinct) <= _FEW_CODES and not (distinct % 1).any():
            why = f"if its {len(distinct)} values are codes, not amounts"
            kinds[tag] = TagAdvice("kind", "state", why, sure=False)
    return kinds


def _lab(pause: timedelta, *, sure: bool) -> TagAdvice:
    return TagAdvice("kind", "lab", _seldom(pause), sure)


def _seldom(pause: timedelta) -> str:
    length = f"{pause / _DAY:.0f} days" if pause >= 2 * _DAY else f"{pause / timedelta(hours=1):.0f} hours"
    return f"it has a new value only every {length} or so"


def links_while_running(table: Table) -> pd.DataFrame:
    """The strength of each pair's link."""
    numbers = table.frame[[tag for tag, facts in table.tags.items() if facts.kind in ("number", "counter")]]
    return link_strengths(numbers[table.running])


def suggest_running(table: Table) -> dict[str, Any] | None:
    """A state that says so, or else the tag that best tells the stops which were found."""
    others = table.frame.drop(columns=table.target)
    for tag, column in others.select_dtypes("category").items():
        for state in filter(_RUNNING_STATE.fullmatch, column.cat.categories):
            if 0.3 < (column == state).mean() < 1:
                return {"tag": tag, "equals": state}
    numbers = others.select_dtypes("number")
    if table.running.all() or not table.running.any() or numbers.empty:
        return None
    limits = (numbers[table.running].median() / 4).map(lambda limit: float(f"{limit:.2g}"))
    above = numbers > limits
    agreement = (above[table.running].mean() + (~above[~table.running]).mean()) / 2
    best = agreement.idxmax()
    return {"tag": best, "above": float(limits[best])} if agreement[best] > 0.9 else None


def _pause_of_lab(table: Table, tag: str, process_spacing: timedelta) -> timedelta | None:
    """The time between new values, if they come seldom but steadily and are seldom the same."""
    assert table.sample_counts is not None
    if table.tags[tag].kind != "number":
        return None
    values = table.frame[tag].dropna()
    # A change inside a row shows as two: the row's mean, and then the new value.
    changed = values.diff().abs() > 1e-9 * values.abs()
    results = values[changed & ~changed.shift(fill_value=False)]
    pauses = pd.Series(results.index).diff().dropna()
    if len(pauses) < 8 or changed.sum() > 2.5 * len(results) or results.nunique() < min(len(results) / 4, 20):
        return None
    low, usual, high = pauses.quantile([0.25, 0.5, 0.75])
    return usual if usual >= max(_LAB_SPACING * process_spacing, _LAB_PAUSE) and high <= 3 * low else None
