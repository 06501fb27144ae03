"""A table's tags as one array, for the checks that set tags against each other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plantrank.table.arrays import Flags, Floats
from plantrank.table.table import Table

ABOUT_ZERO = 0.05  # of a tag's working level: meters on a shut line read a few percent
_SIGNED_ZERO = 0.01  # a tag that passes through zero as it works must not seem to stop there
_SURVEY_ROWS = 500  # put a quartile within about two percentiles


@dataclass(frozen=True)
class Signals:
    names: list[str]
    values: Floats  # tags by rows; of a state tag, whether it is in its commonest state
    at_zero: Flags  # tags by rows
    kpi: int  # its place among the tags

    def where(self, rows: Flags) -> "Signals":
        if rows.all():
            return self
        values, at_zero = (array.compress(rows, axis=1) for array in (self.values, self.at_zero))
        return Signals(self.names, values, at_zero, self.kpi)


def signals_of(table: Table) -> Signals:
    names = list(table.frame.columns)
    values = np.array([_numbers(column) for _, column in table.frame.items()])
    sizes = np.abs(values)
    (level,) = quantiles(sizes, 0.9)
    low, high = quantiles(values, 0.05, 0.95)
    signed = np.minimum(-low, high) > level / 5
    at_zero = sizes <= (level * np.where(signed, _SIGNED_ZERO, ABOUT_ZERO))[:, None]
    return Signals(names, values, at_zero, names.index(table.target))


def _numbers(column: pd.Series) -> Floats:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.to_numpy(np.float64)
    codes = column.cat.codes.to_numpy()
    return np.where(codes < 0, np.nan, codes == np.bincount(codes[codes >= 0], minlength=1).argmax())


def thinned(n_rows: int) -> np.ndarray:
    """Positions spread over all the rows, unevenly, so that they keep step with no daily cycle."""
    if n_rows <= _SURVEY_ROWS:
        return np.arange(n_rows)
    steps = np.arange(_SURVEY_ROWS)
    return ((steps + steps * np.sqrt(2) % 1) * n_rows / _SURVEY_ROWS).astype(np.int64)


def quantiles(values: Floats, *shares: float) -> Floats:
    """Shares by tags, from a survey of the rows. NaN for a tag with no value there."""
    if not values.size:
        return np.full((len(shares), len(values)), np.nan)
    survey = np.sort(values[:, thinned(values.shape[1])], axis=1)
    last = np.maximum(np.count_nonzero(~np.isnan(survey), axis=1) - 1, 0)
    return survey[np.arange(len(survey)), np.rint(np.outer(shares, last)).astype(np.int64)]
