"""Follows a KPI over a DataFrame, with no source and a store in memory."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from plantrank.config.plant import parse_config
from plantrank.findings.memory import Memory
from plantrank.runs.executor import LocalExecutor
from plantrank.runs.measuring import Measuring
from plantrank.runs.windows import WindowSeries
from plantrank.table.frames import table_from_frame

CLOCK = parse_config(
    {"sources": {"none": {"type": "files", "path": "none"}}, "kpis": {"kpi": {"target": "kpi"}}}, Path()
).clock
MEASURING = Measuring(LocalExecutor(1))


class Watcher:
    def __init__(self, frame, **settings):
        self.memory, self.accepted, self.acknowledged = None, None, set()
        self.configure(frame, **settings)

    def configure(self, frame, tags=None, shifts=None, **settings):
        """As an edit of the config does: the memory stays."""
        kpi = {"target": "kpi", "window": "14d", "measures": ["asvim"]} | settings
        config = parse_config(
            {
                "sources": {"none": {"type": "files", "path": "none"}},
                "kpis": {"kpi": kpi},
                "shifts": shifts or {},
            },
            Path(),
        )
        self.settings = config.kpis["kpi"]
        table = table_from_frame(frame, self.settings.target)
        facts = {tag: replace(one, **(tags or {}).get(tag, {})) for tag, one in table.tags.items()}
        table = replace(table, tags=facts).without(self.settings.exclude)
        for condition in self.settings.running:
            table = replace(
                table, running=(table.frame[condition.tag] > condition.above).to_numpy(), filtered=True
            )
        data = SimpleNamespace(
            table=lambda _, start, end: table.between(start, end),
            revision=lambda: 0,
            extent=lambda _: frame.index[[0, -1]].to_pydatetime().tolist(),
        )
        store = SimpleNamespace(
            memory_before=lambda *_: self.memory,
            rebaselined_at=lambda *_: self.accepted,
            measurement=lambda _: None,
            keep_measurement=lambda *_: None,
            acknowledged=lambda _: self.acknowledged,
        )
        self._series = WindowSeries(config, "kpi", data, store, MEASURING)

    def run(self, end):
        (outcome,) = self._series.outcomes([end])
        self.memory = json.loads(json.dumps(outcome.memory))
        return outcome.result

    def look(self, end):
        """As `run`, but with no ranking, which takes most of the time and raises no finding."""
        judged, _, memory = self._series.judged(end, self.memory and Memory.model_validate(self.memory))
        self.memory = memory.model_dump(mode="json")
        return SimpleNamespace(end=end, judged=judged.judged, baseline=judged.baseline, **judged.fields)


def new_findings(results):
    return [finding for result in results for finding in result.findings if finding.state == "new"]
