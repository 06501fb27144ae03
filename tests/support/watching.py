"""Follows a KPI over a DataFrame, with no source and a store in memory."""

import json
from pathlib import Path
from types import SimpleNamespace

from plantrank.config.plant import parse_config
from plantrank.runs.executor import LocalExecutor
from plantrank.runs.measuring import Measuring
from plantrank.runs.windows import WindowSeries
from plantrank.table.frames import table_from_frame

CLOCK = parse_config(
    {"sources": {"none": {"type": "files", "path": "none"}}, "kpis": {"kpi": {"target": "kpi"}}}, Path()
).clock
_measured = {}
MEASURING = Measuring(
    LocalExecutor(1), SimpleNamespace(measurement=_measured.get, keep_measurement=_measured.__setitem__)
)


class Watcher:
    def __init__(self, frame, **settings):
        self.memory, self.accepted, self.acknowledged = None, None, set()
        self.configure(frame, **settings)

    def configure(self, frame, **settings):
        """As an edit of the config does: the memory stays."""
        kpi = {"target": "kpi", "window": "14d", "measures": ["asvim"]} | settings
        config = parse_config(
            {"sources": {"none": {"type": "files", "path": "none"}}, "kpis": {"kpi": kpi}}, Path()
        )
        self.settings = config.kpis["kpi"]
        table = table_from_frame(frame, self.settings.target)
        data = SimpleNamespace(
            table=lambda _, start, end: table.between(start, end),
            extent=lambda _: frame.index[[0, -1]].to_pydatetime().tolist(),
        )
        store = SimpleNamespace(
            memory_before=lambda *_: self.memory,
            rebaselined_at=lambda *_: self.accepted,
            acknowledged=lambda _: self.acknowledged,
        )
        self._series = WindowSeries(config, "kpi", data, store, MEASURING)

    def run(self, end):
        (outcome,) = self._series.outcomes([end])
        self.memory = json.loads(json.dumps(outcome.memory))
        return outcome.result


def new_findings(results):
    return [finding for result in results for finding in result.findings if finding.state == "new"]
