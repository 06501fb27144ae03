"""The baseline's data, and what is learnt from it: each window's shares, and a model of the KPI."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from plantrank.analysis.effects import told_state
from plantrank.analysis.measurement import Job
from plantrank.analysis.players import Players, Response, choose_players
from plantrank.analysis.suspects import copies_of_target
from plantrank.config.method import Measure, MethodSettings
from plantrank.findings.reference import Reference, Stretch
from plantrank.model.encoding import as_number
from plantrank.table.rows import MIN_ROWS
from plantrank.table.table import COUNT_FIELDS, Table
from plantrank_reports.result import Period

_FULL_ENOUGH = 0.5  # of the rows of the baseline's fuller windows
_COVERED_NOW, _COVERED_BEFORE = 0.8, 0.5  # of the rows, for a tag to be in the model of the KPI


@dataclass(frozen=True)
class Expectation:
    """One window beside the baseline's model."""

    reference: Reference
    stretch: Stretch
    state: str | None  # of a categorical KPI


class Normal:
    """Remembers what it has worked out, since a backfill asks the same of it day after day."""

    def __init__(self, table: Table, spans: Sequence[Period], settings: MethodSettings) -> None:
        inside = np.zeros(len(table.frame), dtype=bool)
        for span in spans:
            inside[_rows(table.frame.index, span)] = True
        self.spans = tuple(spans)
        no_counts: dict[str, Any] = dict.fromkeys(COUNT_FIELDS)  # a year of them is large, and of no use here
        self._table = replace(table, running=table.running & inside, **no_counts)
        self._settings = settings
        self.jobs = lru_cache(maxsize=4)(self._jobs)
        self._players = lru_cache(maxsize=1)(self._choose_players)
        self._reference = lru_cache(maxsize=2)(self._fit_reference)

    def expect(self, table: Table, response: Response) -> Expectation | None:
        """The model uses the tags that both sides have, so a dead or a new tag upsets nothing."""
        level: Response = "plain" if response == "plain" else "delays"
        before, copies = self._players(level)
        now = choose_players(table, self._settings.groups, level, keep_all=True)
        if min(len(before.target), len(now.target)) < MIN_ROWS or before.target.nunique() < 2:
            return None
        covered = now.frame.notna().mean() >= _COVERED_NOW
        reference = self._reference(level, frozenset(covered.index[covered]) - copies)
        state = told_state(before.target)
        with threadpool_limits(1):
            return Expectation(reference, reference.see(now.frame, as_number(now.target, state)), state)

    def _jobs(self, response: Response, measure: Measure) -> list[Job]:
        """To measure the windows that are full enough."""
        settings = MethodSettings.model_validate(
            self._settings.model_dump(include=set(MethodSettings.model_fields))
            | {"measures": [measure], "repeats": 1}
        )
        tables = [self._table.between(span.start, span.end) for span in self._full_spans()]
        return [Job(table, settings, response, shares_only=True) for table in tables]

    def _full_spans(self) -> list[Period]:
        tables = [self._table.between(span.start, span.end) for span in self.spans]
        rows = np.array([table.frame[table.target][table.running].count() for table in tables])
        least = max(MIN_ROWS, _FULL_ENOUGH * np.quantile(rows, 0.75))
        return [span for span, count in zip(self.spans, rows, strict=True) if count >= least]

    def _choose_players(self, response: Response) -> tuple[Players, frozenset[str]]:
        """With the columns of suspected consequences, which would follow a shift and so hide it."""
        players = choose_players(self._table, self._settings.groups, response)
        copies = copies_of_target(self._table, players)
        return players, frozenset(name for tag in copies for name in players.columns_of[tag])

    def _fit_reference(self, response: Response, usable: frozenset[str]) -> Reference:
        players = self._players(response)[0]
        covered = players.frame.notna().mean() >= _COVERED_BEFORE
        columns = {
            player: [name for name in names if name in usable and covered[name]]
            for player, names in players.columns.items()
        }
        times = players.frame.index
        windows = [_rows(times, span) for span in self._full_spans()]
        with threadpool_limits(1):
            return Reference(
                players.frame, as_number(players.target, told_state(players.target)), columns, windows
            )


def _rows(times: pd.Index, span: Period) -> slice:
    return slice(times.searchsorted(span.start), times.searchsorted(span.end))
