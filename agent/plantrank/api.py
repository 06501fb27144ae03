"""`plantrank.analyze`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd

from plantrank.analysis.measures import FusionExtras
from plantrank.config.clock import Clock
from plantrank.config.messages import validated
from plantrank.config.method import MethodSettings
from plantrank.runs.standalone import analyze_table
from plantrank.table.frames import table_from_frame, tag_name
from plantrank_reports.page.notebook import NotebookResult
from plantrank_reports.result import Result


def analyze(
    frame: pd.DataFrame,
    target: Hashable,
    measures: Sequence[str] = ("asvim", "fused"),
    preset: str = "plant",
    random_state: int = 0,
    *,
    groups: Mapping[str, Sequence[Hashable]] | None = None,
    by: Hashable | None = None,
    longest_delay: str | None = None,
    repeats: int = 1,
    budget: int | None = None,
    fusion: str | Callable[..., Any] = "weighted",
    fusion_rows: str = "held_out",
    models: Mapping[str, Any] | None = None,
    methods: Mapping[str, Callable[..., Any]] | None = None,
    n_jobs: int = -1,
) -> Result:
    """Rank the columns of `frame` by how much they move `target`. Its rows are taken to be in time order.

    The options are a KPI's settings of the same names. `models`, `methods` and a callable `fusion` add
    scikit-learn estimators, importance methods and a strategy to the fused measure.
    """
    given = {
        "measures": [measures] if isinstance(measures, str) else list(measures),
        "preset": preset,
        "random_state": random_state,
        "groups": {
            name: tags if isinstance(tags, str) else list(map(tag_name, tags))
            for name, tags in (groups or {}).items()
        },
        "by": None if by is None else tag_name(by),
        "longest_delay": longest_delay,
        "repeats": repeats,
        "budget": budget,
        "fusion": "weighted" if callable(fusion) else fusion,
        "fusion_rows": fusion_rows,
    }
    settings = validated(MethodSettings, given, "analyze")
    table = table_from_frame(frame, target)
    zone = getattr(frame.index, "tz", None)
    clock = Clock(zone if isinstance(zone, ZoneInfo) else ZoneInfo("UTC"))
    result = analyze_table(
        table, settings, clock, n_jobs, FusionExtras(models, methods, fusion if callable(fusion) else None)
    )
    return NotebookResult(**dict(result))
