"""What the order of rows says: which midnight a 00:00 is, and which of two rows for one time counts."""

import numpy as np
import pyarrow.compute as pc

from plantrank_connectors.files.grid import Rows
from plantrank_connectors.samples import Samples
from plantrank_connectors.wall_clock import Times

_DAY = 86_400_000_000
_FORWARD = 10  # steps forward for each step back, in rows that run forward in time


def end_days_at_midnight(wall: Times) -> None:
    """In one tag's rows, move a 00:00 that closes its date, and does not also open it, to 24:00."""
    ticks = wall.view(np.int64)
    steps = np.diff(ticks)
    back = np.flatnonzero(steps < 0) + 1
    closing = back[(ticks[back] % _DAY == 0) & (steps[back - 1] > -_DAY)]
    if not len(closing) or np.count_nonzero(steps > 0) <= _FORWARD * (len(back) - len(closing)):
        return
    days = ticks // _DAY
    distinct, first_rows = np.unique(days, return_index=True)
    last_rows = len(days) - 1 - np.unique(days[::-1], return_index=True)[1]
    at_midnight = ticks % _DAY == 0
    ticks[at_midnight & np.isin(days, distinct[~at_midnight[first_rows] & at_midnight[last_rows]])] += _DAY


def keep_last(samples: Samples) -> tuple[Samples, Rows]:
    """One sample for each tag and time: the last. Also the rows that gave way to another reading."""
    if not len(samples):
        return samples, np.empty(0, int)
    samples = samples.unify_dictionaries()
    tags = np.concatenate([chunk.indices.to_numpy() for chunk in samples["tag"].chunks])
    times = samples["time"].to_numpy().view(np.int64)
    if ((tags[1:] > tags[:-1]) | ((tags[1:] == tags[:-1]) & (times[1:] > times[:-1]))).all():
        return samples, np.empty(0, int)
    order = np.lexsort((times, tags))
    repeated = np.flatnonzero((np.diff(tags[order]) == 0) & (np.diff(times[order]) == 0))
    if not len(repeated):
        return samples, repeated
    earlier, later = samples.take(order[repeated]), samples.take(order[repeated + 1])
    differs = pc.or_(
        pc.greater(pc.abs(pc.subtract(earlier["value"], later["value"])), 0).fill_null(False),
        pc.not_equal(earlier["text"].fill_null(""), later["text"].fill_null("")),
    )
    return samples.take(np.delete(order, repeated)), order[repeated][differs.to_numpy()]
