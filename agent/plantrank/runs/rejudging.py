"""Which windows a run judges. Adding a window changes no other, and no result gives way to a poorer one."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from hashlib import sha256

from plantrank.analysis.measurement import VERSION
from plantrank.config.delivery import KpiDelivery
from plantrank.config.plant import Config
from plantrank.ingest.plant_data import PlantData
from plantrank.store.store import WindowEntry
from plantrank_reports.result import Result

_LEAST_UNDER_NEW_SETTINGS = 0.9  # of a tag's samples: a new interval or delay moves a few out of the window


def fingerprint(config: Config, kpi: str) -> str:
    """Of all that a result depends on, apart from the samples and the windows before it."""
    settings = [
        VERSION,
        config.timezone,
        config.kpis[kpi].model_dump(exclude=set(KpiDelivery.model_fields)),
        {name: tag.model_dump() for name, tag in config.tags.items()},
        sorted(source.stamp for source in config.sources.values()),
        # "1d" and "24h" are written out alike, yet differ on the days when the clocks change.
        [type(getattr(config.kpis[kpi], key)).__name__ for key in ("interval", "window", "step")],
    ]
    return sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()[:16]


def windows_to_judge(
    stored: Sequence[WindowEntry], asked: Sequence[datetime], settings: str
) -> list[datetime]:
    """Those `asked` for that are missing or had other settings, and those whose samples changed."""
    # The latest is cheap to judge again, and so takes up a `rebaseline` at once.
    current = {entry.window_end for entry in stored[:-1] if entry.fingerprint == settings}
    return sorted({entry.window_end for entry in stored if entry.outdated} | (set(asked) - current))


def in_chains(ends: Sequence[datetime], stored: Sequence[WindowEntry]) -> list[list[datetime]]:
    """Splits `ends` wherever a window does not start from the memory of the one before it in the list."""
    in_order = sorted({*ends, *(entry.window_end for entry in stored)})
    follows: dict[datetime, datetime | None] = dict(zip(in_order[1:], in_order, strict=False))
    follows |= {entry.window_end: entry.follows for entry in stored}
    chains: list[list[datetime]] = []
    for end in ends:
        if chains and follows.get(end) == chains[-1][-1]:
            chains[-1].append(end)
        else:
            chains.append([end])
    return chains


def has_lost_samples(config: Config, data: PlantData, stored: Result, *, same_settings: bool) -> bool:
    """Whether the cache holds less of this window, or of its baseline, than the result was made from."""
    assert stored.start and stored.end
    extent = data.extent(stored.kpi)
    if extent is None or (
        stored.baseline
        and extent[0] > stored.baseline.start + timedelta(days=1) + config.kpis[stored.kpi].interval
    ):
        return any(health.samples for health in stored.tags.values())
    start = max(stored.start, config.clock.shift(stored.end, config.kpis[stored.kpi].window, -1))
    least = 1.0 if same_settings else _LEAST_UNDER_NEW_SETTINGS
    if start > stored.start:  # the window was shortened, and samples are not spread evenly
        least = (stored.end - start) / (stored.end - stored.start) / 2
    table = data.table(stored.kpi, start, stored.end)
    assert table.sample_counts is not None
    counts = table.sample_counts.sum()
    return any(
        counts[tag] < least * (health.samples or 0)
        for tag, health in stored.tags.items()
        if tag in table.tags and not table.tags[tag].inputs
    )
