"""Where a historian may yet receive samples: a collector that was cut off forwards its buffer days later."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from plantrank.store.cache.reader import SampleCache
from plantrank.table.spans import DAY, HOUR, WEEK, Span, week_of, within

_HABIT = 4  # a silence that comes this often in a week, such as a night, is the tag's own way
_FEW_SAMPLES = 1000  # a week: such tags are asked for the whole span, so that one request serves them all
_SELDOM = 100  # a week: a lab value that is entered days late may leave no gap to tell by


def find_gaps(cache: SampleCache, source: str, tags: Sequence[str], span: Span) -> dict[str, list[Span]]:
    """By tag, the days in `span` to ask for again.

    A gap is over a day without a good sample, or over an hour and twice the tag's habit.
    """
    gaps: dict[str, list[Span]] = defaultdict(list)
    if not tags or span[0] >= span[1]:
        return gaps
    silences: dict[str, list[Span]] = defaultdict(list)
    last, n_samples = dict.fromkeys(tags, span[0]), dict.fromkeys(tags, 0)
    for week in range(week_of(span[0]), week_of(span[1] - 1) + 1):
        for tag, times in cache.good_times(source, tags, week):
            edges = np.append(last[tag], times[(times > span[0]) & (times < span[1])])
            silences[tag] += [
                (int(edges[at]), int(edges[at + 1])) for at in np.flatnonzero(np.diff(edges) > HOUR)
            ]
            last[tag], n_samples[tag] = int(edges[-1]), n_samples[tag] + len(edges)
    n_weeks = max((span[1] - span[0]) // WEEK, 1)
    for tag in tags:
        own = [*silences[tag], (last[tag], span[1])]
        habit = sorted((end - start for start, end in own), reverse=True)[_HABIT * n_weeks - 1 :] or [0]
        longest = min(max(2 * habit[0], HOUR), DAY)
        days = [(start // DAY * DAY, -(-end // DAY) * DAY) for start, end in own if end - start > longest]
        is_cheap = n_samples[tag] < (_FEW_SAMPLES if days else _SELDOM) * n_weeks
        gaps[tag] = [span] if is_cheap else within(days, span)
    return gaps
