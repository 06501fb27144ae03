"""What the other tags say about one that stands still: do they bear its reading out, or carry on?"""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np

from plantrank.table.arrays import Flags, Floats, Integers
from plantrank.table.signals import thinned
from plantrank.table.table import Table

LINKED = 0.5  # correlation, of levels and of changes: slow tags reach it by chance on levels alone

_CLOSELY_LINKED = 0.8  # below it, a witness has more than a third of its variance to itself
_REFERENCE = timedelta(days=28)  # longer, and the solar field's seasons blur its links
_FEWEST_ROWS = 50
_CHANGE = timedelta(hours=3)  # long enough for a link with a short delay to show
# The KPI's response is judged over this long: it shows 76% of planted switch-offs, where one day shows 55%.
_ONSET = timedelta(days=3)
_MOST_PREDICTORS = 8  # taking them out lifts the switch-offs that the KPI shows from 58% to 76%
_FURTHEST = 3  # standard deviations: no straight line is trusted beyond them
_NEAR = (0.05, 0.15)  # of the way from a limit to the tag's far end
_OFTEN = 0.005  # of the rows: a normal tag that is capped 2.5 deviations up has five times that


@dataclass(frozen=True)
class Witnesses:
    """Of one tag's rest in `rows`."""

    table: Table
    values: Floats  # tags by rows, empty wherever a tag is itself in doubt
    places: Integers  # of those rows in the table
    measuring: Flags  # by tag: False for states, switches and setpoints
    tag: int
    rows: slice
    reading: float

    @cached_property
    def _reference(self) -> Integers:
        """The tag's good rows in the four weeks before the rest, made up from those after it."""
        good = np.flatnonzero(~np.isnan(self.values[self.tag]))
        days = self.places[good] / self.table.rows_in(_REFERENCE)
        before = int(np.searchsorted(good, self.rows.start))
        first = min(np.searchsorted(days, days[:before][-1:].sum() - 1), max(before - 4 * _FEWEST_ROWS, 0))
        last = max(np.searchsorted(days, days[first:][:1].sum() + 1), before)
        return good[first:last]

    @cached_property
    def _survey(self) -> Integers:
        return self._reference[thinned(len(self._reference))]

    @cached_property
    def _during(self) -> Floats:
        return self.values[:, self.rows.start + thinned(self.rows.stop - self.rows.start)]

    def comes_near(self) -> bool:
        """Whether the tag often runs close to this reading, as one that saturates there does."""
        away = np.abs(self.values[self.tag, self._reference] - self.reading)
        nearest, furthest = np.multiply(_NEAR, np.quantile(away, 0.99) if len(away) else 0)
        return int(np.count_nonzero((away > nearest) & (away <= furthest))) > _OFTEN * len(away)

    def has_parked_here(self) -> bool:
        """Whether the reading is at an end of the tag's range, and the tag has been there at other times."""
        usual = self.values[self.tag, self._reference]
        if not len(usual):
            return False
        margin = _NEAR[0] * np.ptp(usual)
        at_an_end = not usual.min() + margin < self.reading < usual.max() - margin
        return at_an_end and bool(np.mean(np.abs(usual - self.reading) <= margin) > _OFTEN)

    def switched_with(self) -> bool:
        """Whether a state, switch or setpoint changed as the rest began, and stayed so."""
        before = self.values[:, max(self.rows.start - 2, 0)]
        held = self._during[:, 1:-1]
        changed = (held == held[:, :1]).all(axis=1) & (np.abs(held[:, 0] - before) > 0)
        return bool(np.any(changed & ~self.measuring))

    def support(self) -> float:
        """How much better the most closely linked tag fits the reading than it fits carrying on as before.

        It is a log likelihood ratio per row: above zero it bears the reading out. Only the closest can
        speak against it, and with none it is zero.
        """
        if len(self._survey) < _FEWEST_ROWS:
            return 0.0
        usual = self.values[:, self._survey]
        changes = usual - self.values[:, np.maximum(self._survey - self.table.rows_in(_CHANGE), 0)]
        links = correlations(usual, usual[self.tag])
        closeness = np.minimum(np.abs(links), correlations(changes, changes[self.tag]) * np.sign(links))
        closeness[self.tag] = 0
        closest = int(closeness.argmax())
        alive = np.mean(self._during == 0, axis=1) < 3 / 4  # a meter at zero too may have failed with it
        present = np.isnan(self._during).mean(axis=1) < 1 / 2
        closeness[~(present & (alive | ~self.measuring))] = 0
        witness = int(closeness.argmax())
        if closeness[witness] < LINKED:
            return 0.0
        link = np.clip(links[witness], -0.95, 0.95)
        expected = link * np.clip(_scaled(np.array(self.reading), usual[self.tag]), -_FURTHEST, _FURTHEST)
        seen, spread = _scaled(self._during[witness], usual[witness]), 1 - link**2
        short = np.maximum((expected - seen) * np.sign(expected), 0)  # to go further is to agree all the more
        ratio = float(np.nanmean(seen**2 - short**2 / spread - np.log(spread)) / 2)
        return ratio if ratio > 0 or (witness == closest and abs(link) >= _CLOSELY_LINKED) else 0.0

    def kpi_response(self, kpi: int) -> float:
        """How far the KPI stepped as the rest began, in units of its ordinary steps over as long a time.

        What the other tags account for is taken out first.
        """
        length = min(self.rows.stop - self.rows.start, self.table.rows_in(_ONSET))
        if len(self._survey) < _FEWEST_ROWS or self.rows.start < length:
            return 0.0
        first = min(self._reference[0], self.rows.start - length)
        left = self._unexplained(kpi, slice(first, max(self._reference[-1] + 1, self.rows.start + length)))
        means = _moving_means(left, length)
        steps, onset = means[length:] - means[:-length], self.rows.start - first - length
        ordinary = np.abs(np.r_[steps[: max(onset - length, 0)], steps[onset + length :]])
        ordinary = ordinary[ordinary > 0]
        if len(ordinary) < _FEWEST_ROWS or np.isnan(steps[onset]):
            return 0.0
        return float(abs(steps[onset]) / (np.quantile(ordinary, 0.8) / 1.28))  # as a standard deviation

    def _unexplained(self, kpi: int, rows: slice) -> Floats:
        usual = self.values[:, self._survey]
        link = np.abs(correlations(usual, usual[kpi]))
        link[[kpi, self.tag]] = 0
        link[np.isnan(self.values[:, self.rows.start])] = 0
        chosen = np.flatnonzero(link)[np.argsort(-link[link > 0])[:_MOST_PREDICTORS]]
        tags = np.nan_to_num(
            np.clip(_scaled(self.values[chosen, rows], usual[chosen]), -_FURTHEST, _FURTHEST)
        )
        fitted = tags[:, self._survey - rows.start]
        ridge = 0.05 * len(self._survey) * np.eye(len(chosen))
        slopes = np.linalg.solve(fitted @ fitted.T + ridge, fitted @ _centred(usual[kpi]))
        return self.values[kpi, rows] - slopes @ tags


def correlations(tags: Floats, other: Floats) -> Floats:
    """Of each tag with `other`; zero where either never changes."""
    tags, other = _centred(tags), _centred(other)
    size = np.sqrt(np.einsum("ij,ij->i", tags, tags) * (other @ other))
    return np.divide(tags @ other, size, out=np.zeros(len(tags)), where=size > 0)


def _centred(values: Floats) -> Floats:
    """With zero for what is missing."""
    known = ~np.isnan(values)
    # Measured from one of its own values, a constant is exactly zero.
    values = np.where(known, values - np.fmax.reduce(values, axis=-1, keepdims=True), 0)
    return (
        values - values.sum(axis=-1, keepdims=True) / np.maximum(known.sum(axis=-1, keepdims=True), 1)
    ) * known


def _scaled(values: Floats, usual: Floats) -> Floats:
    return (values - np.nanmean(usual, axis=-1, keepdims=True)) / np.nanstd(usual, axis=-1, keepdims=True)


def _moving_means(values: Floats, length: int) -> Floats:
    sums, counts = (np.r_[0, np.cumsum(one)] for one in (np.nan_to_num(values), ~np.isnan(values)))
    counts = counts[length:] - counts[:-length]
    return (sums[length:] - sums[:-length]) / np.where(counts, counts, np.nan)
