"""Writes one measured table down as a result, before any comparison with a baseline."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from plantrank.analysis.effects import told_state
from plantrank.analysis.measurement import VERSION, Job, Measurement
from plantrank.analysis.measures import FORESTS, ranked_scores
from plantrank.analysis.shares import Shares, kendall_tau, ndcg, usual_shares
from plantrank.config.clock import Clock
from plantrank.config.delivery import KpiDelivery
from plantrank.model.encoding import as_number
from plantrank.model.problem import Floats, Indices, is_state
from plantrank.table.table import Table
from plantrank_reports.result import WEAK_R2, Finding, Period, Player, Result, TagHealth, Trace

_TRACE_POINTS = 336
_MEASURED = (
    "rows",
    "r2",
    "explained",
    "measures",
    "measure_r2",
    "halves",
    "runs",
    "boruta",
    "fusion",
    "collinearity",
    "effects",
    "suspects",
)


def describe(kpi: str, job: Job, measurement: Measurement, window: Period | None, clock: Clock) -> Result:
    """Its status is `no_data`, `weak_model`, or else `no_baseline`."""
    table = job.table
    target = table.frame[table.target][table.running]
    state = told_state(target)
    values = as_number(target, state)
    unusable = measurement.unusable
    weak = not any(map(measurement.trusted_shares, measurement.shares))
    return Result(
        kpi=kpi,
        start=window.start if window else None,
        end=window.end if window else None,
        response="change" if job.response == "change" else "level",
        delays=job.response != "plain",
        ranking_status="no_data" if unusable else "weak_model" if weak else "no_baseline",
        reason=unusable.message if unusable else _why_weak(table, measurement) if weak else None,
        no_data_cause=unusable.cause if unusable else None,
        target=table.target,
        target_mean=float(np.nanmean(values)) if np.isfinite(values).any() else None,
        target_state=state,
        timezone=clock.zone.key,
        players={
            player: Player(label=table.tags[player].label if tags == [player] else player, tags=tags)
            for player, tags in measurement.players.items()
        },
        tags=_health(table, measurement),
        trace=trace_of(table, table.target, state, running_only=True),
        stops=_stops(table),
        notes=list(table.notes),
        settings=job.settings.model_dump(mode="json", by_alias=True, exclude=set(KpiDelivery.model_fields))
        | {"trees": FORESTS[job.settings.preset].n_estimators},
        version=VERSION,
        **{name: getattr(measurement, name) for name in _MEASURED},
    )


def _why_weak(table: Table, measurement: Measurement) -> str:
    name = table.tags[table.target].label
    best = max(0.0, *(shares.r2 for shares in measurement.shares.values()))
    helps = [f"add tags that act on {name}, such as feed quality, weather or the product being made"]
    if measurement.left_out:
        helps.append(f"repair the data of the tags that were left out ({len(measurement.left_out)})")
    helps.append("use a longer window, so that each way of running is seen more than once")
    helps.append(f"use a longer interval if {name} is noisy, or set a tag's delay if it acts late")
    return (
        f"The tags explain {int(100 * best)}% of the variation in {name} on periods that the model "
        f"has not seen. Below {WEAK_R2:.0%} a ranking cannot be trusted, so none is shown. "
        f"What might help: {'; '.join(helps)}."
    )


def _health(table: Table, measurement: Measurement) -> dict[str, TagHealth]:
    coverage = table.frame[table.running].notna().mean().fillna(0.0)
    samples, bad = (
        None if counts is None else counts.sum() for counts in (table.sample_counts, table.bad_counts)
    )
    return {
        tag: TagHealth(
            label=facts.label,
            unit=facts.unit,
            role=facts.role,
            kind=facts.kind,
            coverage=coverage[tag],
            samples=None if samples is None else int(samples[tag]),
            bad_samples=None if bad is None else int(bad[tag]),
            left_out=measurement.left_out.get(tag),
            notes=list(facts.notes),
        )
        for tag, facts in table.tags.items()
        if tag in table.frame
    }


def _stops(table: Table) -> list[Period]:
    if table.interval is None:
        return []
    edges = np.flatnonzero(np.diff(~table.running, prepend=False, append=False)).reshape(-1, 2)
    return [table.period(slice(first, last)) for first, last in edges]


def trace_of(
    table: Table,
    tag: str,
    state: str | None = None,
    *,
    running_only: bool = False,
    expected: pd.Series | None = None,
) -> Trace | None:
    """The tag averaged down to a few hundred points; where it has `expected` values, over the same rows."""
    column = table.frame[tag]
    if table.interval is None or column.empty or (is_state(column) and state is None):
        return None
    values = np.where(table.running | (not running_only), as_number(column, state), np.nan)
    starts = np.arange(0, len(values), -(-len(values) // _TRACE_POINTS))
    times: list[datetime] = list(column.index[starts].to_pydatetime())
    if expected is None:
        return Trace(tag=tag, times=times, values=_listed(_averages(values, starts)))
    # The gap between the lines is the mean residual, even where only some of a point's rows were judged.
    actual, gap = (
        _averages(values, starts),
        _averages(expected.reindex(column.index).to_numpy() - values, starts),
    )
    return Trace(tag=tag, times=times, values=_listed(actual), expected=_listed(actual + gap))


def with_trace(finding: Finding, unmasked: Table) -> Finding:
    """An instrument finding gets the plot of its first tag."""
    if finding.fault is None or finding.tags[0] not in unmasked.frame:
        return finding
    fault = finding.fault.model_copy(update={"trace": trace_of(unmasked, finding.tags[0])})
    return finding.model_copy(update={"fault": fault})


def _averages(values: Floats, starts: Indices) -> Floats:
    counts = np.add.reduceat(np.isfinite(values).astype(int), starts)
    return np.add.reduceat(np.nan_to_num(values), starts) / np.where(counts, counts, np.nan)


def _listed(values: Floats) -> list[float | None]:
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in values]


def compared(now: Shares, history: Sequence[Shares], measure: str) -> dict[str, Any]:
    """The fields of a result's baseline that set this window's ranking beside the usual one."""
    players = [player for player in now.players if any(player in window.players for window in history)]
    (usual, spread), values = usual_shares(history, players), now.values_for(players)
    return {
        "measure": measure,
        "scores": ranked_scores(players, usual, usual - 1.96 * spread, usual + 1.96 * spread),
        "kendall_tau": kendall_tau(usual, values),
        "ndcg": ndcg(usual, values),
    }
