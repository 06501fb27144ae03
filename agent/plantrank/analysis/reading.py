"""A KPI's rows as a model of its response sees them, day by day."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from plantrank.analysis.days import Days
from plantrank.analysis.players import KpiRows
from plantrank.model.problem import Flags, Floats
from plantrank.model.response import ResponseModel
from plantrank.model.structure import Structure

INFLUENTIAL = 0.15  # of the KPI's standard deviation
_FAR_OUTSIDE = 0.6  # of a tag's range, past the model's own margin


@dataclass(frozen=True)
class Reading:
    """Without a model only the KPI and the tags themselves can be read."""

    rows: KpiRows
    days: Days
    structure: Structure | None
    model: ResponseModel | None

    @classmethod
    def of(
        cls,
        rows: KpiRows,
        day: timedelta,
        end: datetime,
        structure: Structure | None = None,
        model: ResponseModel | None = None,
    ) -> "Reading":
        return cls(rows, Days.of(rows.times, rows.known, day, end), structure, model)

    @property
    def y(self) -> Floats:
        return self.rows.signals.y

    @property
    def response(self) -> ResponseModel:
        assert self.model is not None
        return self.model

    @cached_property
    def x(self) -> Floats:
        return self.response.terms.x(self.rows.signals)

    @cached_property
    def design(self) -> Floats:
        return self.response.design(self.rows.signals, self.x)

    @cached_property
    def parts(self) -> dict[str, Floats]:
        """By tag: what it adds to the prediction."""
        return dict(zip(self.response.terms.tags, self.response.parts(self.design), strict=True))

    def linked_to(self, tag: str) -> list[str]:
        return self.structure.linked_to(tag) if self.structure else []

    def joint_part(self, tag: str) -> Floats:
        """With its linked tags': alone, theirs can be huge and cancel."""
        return sum(
            (self.parts[one] for one in (tag, *self.linked_to(tag)) if one in self.parts),
            np.zeros(len(self.y)),
        )

    @cached_property
    def set_parts(self) -> dict[str, Floats]:
        """One for each set of linked tags, under its strongest tag."""
        weakest_first = sorted(self.parts, key=self.response.influence.__getitem__)
        strongest = {frozenset([tag, *self.linked_to(tag)]): tag for tag in weakest_first}
        return {tag: self.joint_part(tag) for tag in strongest.values()}

    @cached_property
    def influential(self) -> Flags:
        """Per input."""
        model = self.response
        least = INFLUENTIAL * model.kpi_spread
        return np.array([model.influence[lag.column.tag] >= least for lag in model.terms.inputs], dtype=bool)

    @cached_property
    def excess(self) -> Floats:
        """(inputs, rows): how far each is beyond what the model covers, in its own ranges."""
        curves = self.response.terms.curves
        ranges = np.where(curves.high > curves.low, curves.high - curves.low, 1.0)
        return (self.x - self.response.terms.within_range(self.x)) / ranges[:, None]

    @cached_property
    def missing(self) -> Flags:
        """(inputs, rows)"""
        return np.isnan(self.response.terms.x(self.rows.signals, gaps=True))

    def lacks(self, tags: Collection[str]) -> Flags:
        """Per row: whether an input of one of these tags is unknown."""
        return np.asarray(self.missing[self.response.terms.inputs_of(tags)].any(axis=0))

    @cached_property
    def residual(self) -> Floats:
        """NaN where a tag that matters is unknown or far outside the model's range."""
        unfit = (self.missing | (np.abs(self.excess) > _FAR_OUTSIDE))[self.influential].any(axis=0)
        return np.where(unfit, np.nan, self.y - self.response.weights @ self.design)

    @cached_property
    def judged(self) -> Flags:
        """The rows whose conditions the model covers."""
        return ~np.isnan(self.residual) & ~self.excess[self.influential].any(axis=0)
