"""Measures one window. It needs nothing but its job, so it can run anywhere and be cached."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import time
from functools import cached_property
from hashlib import sha256
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from plantrank.analysis.collinearity import measure_collinearity
from plantrank.analysis.diagnosis import diagnose, independent_values
from plantrank.analysis.effects import effects_of
from plantrank.analysis.measures import FusionExtras
from plantrank.analysis.players import KpiRows, kpi_rows, longest_delay
from plantrank.analysis.ranking import Ranker
from plantrank.analysis.splits import find_splits
from plantrank.analysis.suspects import find_suspects
from plantrank.analysis.traces import running_values, trace_of
from plantrank.config.method import MethodSettings
from plantrank.model.problem import is_state, make_problem
from plantrank.model.structure import Structure, learn_structure
from plantrank.table.rows import Unusable, why_unusable
from plantrank.table.table import Table
from plantrank_reports.result import (
    WEAK_R2,
    BorutaVerdict,
    Collinearity,
    Diagnosis,
    Effect,
    FusionDetail,
    Halves,
    Period,
    Score,
    Split,
    Suspect,
    Timing,
)

VERSION = version("plantrank")
_LEADERS, _MEMBERS = 6, 4
_LEADING_SHARE = 0.02
_LEAD_IN = 3  # longest delays: a lag that has run this long has forgotten how it began


@dataclass(frozen=True)
class Job:
    table: Table
    settings: MethodSettings
    first: int = 0  # the window's first row; those before it supply the tags' past
    prior: Structure | None = None  # the baseline's
    shares_only: bool = False  # a baseline window needs nothing else
    shifts: Mapping[str, time] = field(default_factory=dict)
    zone: str = "UTC"
    extras: FusionExtras = field(default_factory=FusionExtras)

    @classmethod
    def of(cls, history: Table, span: Period, settings: MethodSettings, **others: Any) -> "Job":
        """For the window `span` of a longer table."""
        first, stop = history.frame.index.searchsorted([span.start, span.end]).tolist()
        lead_in = min(first, _LEAD_IN * longest_delay(history, settings, stop - first))
        return cls(history.part(slice(first - lead_in, stop)), settings, lead_in, **others)

    @cached_property
    def window(self) -> Table:
        return self.table.part(slice(self.first, None))

    @cached_property
    def digest(self) -> str:
        """Equal for two jobs that must give the same measurement."""
        table = self.table
        facts = {tag: replace(one, hold=None, regular=False, notes=()) for tag, one in table.tags.items()}
        method = {name: getattr(self.settings, name) for name in MethodSettings.model_fields}
        asked = (method, self.first, self.prior, self.shares_only, self.shifts, self.zone)
        digest = sha256(repr((asked, table.target, list(table.frame), facts)).encode())
        digest.update(pd.util.hash_pandas_object(table.frame).to_numpy().tobytes() + table.running.tobytes())
        return digest.hexdigest()


class Measurement(BaseModel):
    """From `rows` on, its fields are a result's."""

    unusable: Unusable | None = None
    state: str | None = None
    players: dict[str, list[str]] = {}
    left_out: dict[str, str] = {}
    shares: dict[str, Score] = {}  # ASVIM, even where it was not asked for

    rows: int
    independent_values: int | None = None
    r2: float | None = None
    explained: float | None = None
    moving_mean_rows: int | None = None
    delays: bool = False
    timing: dict[str, Timing] = {}
    drivers: list[str] | None = None
    linked: list[list[str]] = []
    measures: dict[str, dict[str, Score]] = {}
    measure_r2: dict[str, float] = {}
    halves: dict[str, Halves] = {}
    runs: dict[str, dict[str, list[float]]] = {}
    boruta: dict[str, BorutaVerdict] = {}
    fusion: FusionDetail | None = None
    collinearity: Collinearity | None = None
    effects: dict[str, Effect] = {}
    splits: dict[str, Split] = {}
    suspects: list[Suspect] = []
    diagnoses: list[Diagnosis] = []

    @property
    def has_ranking(self) -> bool:
        """Under the papers' preset no tag is tested, so there R² decides."""
        if self.drivers is None:
            return max([self.r2 or 0.0, *self.measure_r2.values()]) >= WEAK_R2
        return bool(self.drivers)


def measure(job: Job, n_jobs: int) -> Measurement:
    rows = kpi_rows(job.table, job.settings, job.first, stride=job.prior.stride if job.prior else None)
    if unusable := why_unusable(job.window, rows.rows.values, rows.players):
        return Measurement(unusable=unusable, **_rows_and_players(rows))
    with threadpool_limits(1):  # sums in another order would give other last digits
        window_rows = len(job.window.frame) // rows.rows.stride
        structure, fitted = learn_structure(rows.signals, window_rows, rows.day_rows(window_rows), job.prior)
        rows = rows.without(
            dict.fromkeys(structure.followers, "it only moves after the KPI, so it is a result of it")
        )
        found: dict[str, Any] = _rows_and_players(rows) | {"timing": _timing(rows, structure)}
        if unusable := why_unusable(job.window, rows.rows.values, rows.players):
            return Measurement(unusable=unusable, **found)
        residual = rows.signals.y - fitted.held_out
        independent = independent_values(rows.signals.y, residual, structure.moving_mean)
        ranker = Ranker(rows, structure, fitted.model, job.settings, n_jobs, job.extras, independent)
        measured = Measurement(**found, **ranker.rank())
        if job.shares_only:
            return measured
        return measured.model_copy(update=_insight(job, ranker, measured))


def _rows_and_players(rows: KpiRows) -> dict[str, Any]:
    return {
        "rows": int(rows.known.sum()),
        "state": rows.state,
        "players": rows.players,
        "left_out": rows.left_out,
    }


def _timing(rows: KpiRows, structure: Structure) -> dict[str, Timing]:
    """In the table's rows."""
    stride, acting, timing = rows.rows.stride, structure.acting, {}
    for tag in (tag for tags in rows.players.values() for tag in tags):
        lag, configured = structure.lag_of(tag), rows.table.tags[tag].delay
        if configured is not None and rows.table.interval:
            delay = configured / rows.table.interval
            timing[tag] = Timing(delay=delay, low=delay, high=delay, dead_time=round(delay), configured=True)
        elif lag and tag in acting and rows.signals.longest_delay:
            delay, low, high = (stride * value for value in (lag.delay, lag.low, lag.high))
            timing[tag] = Timing(delay=delay, low=low, high=high, dead_time=stride * lag.dead_time)
        if tag in timing and tag in structure.loops:
            timing[tag] = timing[tag].model_copy(update={"loop": True})
    for tag, after in structure.followers.items():
        low, delay, high = (-stride * (after + off) for off in (0.5, 0, -0.5))
        timing[tag] = Timing(delay=delay, low=low, high=high, dead_time=int(delay), follows=True)
    return timing


def _insight(job: Job, ranker: Ranker, measured: Measurement) -> dict[str, Any]:
    """What helps to read the ranking, or to get one."""
    rows, structure = ranker.rows, ranker.structure
    plain = {tag: rows.rows.columns_of[tag] for tags in rows.players.values() for tag in tags}
    linked = [list(dict.fromkeys(map(rows.player_of, tags))) for tags in structure.linked]
    order = list(rows.players)
    effects = effects_of(rows, structure, ranker.model, _leaders(rows, structure, measured))
    splits = find_splits(ranker, effects, _shift_of_rows(job))
    differs_by = {player: name for name, split in splits.items() for player in split.differing}
    return {
        "independent_values": ranker.independent,
        "moving_mean_rows": ranker.moving_mean and ranker.moving_mean * rows.rows.stride,
        "delays": bool(structure.echoes),
        "linked": [sorted(players, key=order.index) for players in linked if len(players) > 1],
        "collinearity": measure_collinearity(
            make_problem(rows.rows.frame[rows.known], rows.rows.values, plain)
        ),
        "suspects": find_suspects(ranker, measured.halves, measured.r2 or 0.0)
        if measured.has_ranking
        else [],
        "effects": {
            player: effect.model_copy(
                update={"differs_by": differs_by.get(player), "trace": _trace(job, effect)}
            )
            for player, effect in effects.items()
        },
        "splits": splits,
        "diagnoses": [] if measured.has_ranking else diagnose(rows, ranker.independent),
    }


def _leaders(rows: KpiRows, structure: Structure, measured: Measurement) -> list[str]:
    """The players of the first lines of the ranking. Of linked ones, a few: those with a role first."""
    lines = dict[frozenset[str], list[str]]()
    for player, score in measured.shares.items() if measured.has_ranking else ():
        if player in (measured.drivers or rows.players) and score.value >= _LEADING_SHARE:
            tags = rows.players[player]
            lines.setdefault(frozenset([*tags, *structure.linked_to(tags[0])]), []).append(player)
    return [
        player
        for players in list(lines.values())[:_LEADERS]
        for player in sorted(players, key=lambda player: player not in rows.signals.decided)[:_MEMBERS]
    ]


def _trace(job: Job, effect: Effect) -> Any:
    if is_state(job.table.frame[effect.tag]):
        return None
    values = pd.Series(running_values(job.table, effect.tag)).shift(effect.shifted).to_numpy()[job.first :]
    return trace_of(job.window, effect.tag, np.where(job.window.running, values, np.nan))


def _shift_of_rows(job: Job) -> pd.Series | None:
    if not (job.shifts and job.table.interval):
        return None
    names, local = sorted(job.shifts, key=job.shifts.__getitem__), job.table.frame.index.tz_convert(job.zone)
    begins = [job.shifts[name].hour * 60 + job.shifts[name].minute for name in names]
    codes = (np.searchsorted(begins, local.hour * 60 + local.minute, side="right") - 1) % len(names)
    return pd.Series(pd.Categorical.from_codes(codes, names), job.table.frame.index)
