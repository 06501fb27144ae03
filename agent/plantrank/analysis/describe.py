"""Writes one measured table down as a result, before any comparison with a baseline."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plantrank.analysis.measurement import VERSION, Job, Measurement
from plantrank.analysis.measures import FORESTS, ranked_scores
from plantrank.analysis.shares import kendall_tau, ndcg
from plantrank.analysis.traces import running_values, trace_of
from plantrank.config.delivery import KpiDelivery
from plantrank.table.table import Table
from plantrank_reports.result import Period, Player, Result, Score, TagHealth

_NOT_OF_A_RESULT = ("unusable", "state", "players", "left_out", "shares")


def describe(kpi: str, job: Job, measurement: Measurement, window: Period | None) -> Result:
    """Its status is `no_data`, `weak_model`, or else `no_baseline`."""
    table, unusable, weak = job.window, measurement.unusable, not measurement.has_ranking
    values = running_values(table, table.target, measurement.state)
    no_driver = f"No tag can be shown to move {table.tags[table.target].label} in this window."
    return Result(
        kpi=kpi,
        start=window.start if window else None,
        end=window.end if window else None,
        interval_seconds=table.interval.total_seconds() if table.interval else None,
        response="change" if measurement.moving_mean_rows else "level",
        ranking_status="no_data" if unusable else "weak_model" if weak else "no_baseline",
        reason=unusable.message if unusable else no_driver if weak else None,
        no_data_cause=unusable.cause if unusable else None,
        target=table.target,
        target_mean=float(np.nanmean(values)) if np.isfinite(values).any() else None,
        target_state=measurement.state,
        timezone=job.zone,
        players={
            player: Player(label=table.tags[player].label if tags == [player] else player, tags=tags)
            for player, tags in measurement.players.items()
        },
        tags=_health(table, measurement),
        trace=trace_of(table, table.target, values),
        stops=_stops(table),
        notes=list(table.notes),
        settings=job.settings.model_dump(mode="json", by_alias=True, exclude=set(KpiDelivery.model_fields))
        | {"trees": FORESTS[job.settings.preset].n_estimators},
        version=VERSION,
        **{name: value for name, value in measurement if name not in _NOT_OF_A_RESULT},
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


def compared(
    now: Mapping[str, Score], windows: Sequence[Mapping[str, float]], measure: str
) -> dict[str, Any]:
    """The fields of a result's baseline that set this window's ranking beside that of earlier `windows`."""
    players = [player for player in now if any(player in window for window in windows)]
    if not players:
        return {}
    earlier = np.array([[window.get(player, np.nan) for player in players] for window in windows])
    usual, spread = np.nanmean(earlier, axis=0), np.nanstd(earlier, axis=0)
    values = np.array([now[player].value for player in players])
    return {
        "measure": measure,
        "scores": ranked_scores(players, usual, usual - 1.96 * spread, usual + 1.96 * spread),
        "kendall_tau": kendall_tau(usual, values),
        "ndcg": ndcg(usual, values),
    }
