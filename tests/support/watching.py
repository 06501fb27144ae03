"""Follows a KPI over a DataFrame, through the analysis alone: no source and no store."""

from zoneinfo import ZoneInfo

from plantrank.analysis.measurement import measure
from plantrank.config.clock import Clock
from plantrank.config.kpi import KpiSettings
from plantrank.findings.baseline import BaselineCalendar
from plantrank.findings.watch import Watch, remembered
from plantrank.table.frames import table_from_frame

CLOCK = Clock(ZoneInfo("UTC"))
_measured = {}


def measure_once(job):
    if job.key not in _measured:
        _measured[job.key] = measure(job, 1)
    return _measured[job.key]


class Watcher:
    def __init__(self, frame, measure_job=measure_once, **settings):
        self.memory, self.accepted, self.acknowledged = None, None, set()
        self._measure = measure_job
        self.configure(frame, **settings)

    def configure(self, frame, **settings):
        """As an edit of the config does: the memory stays."""
        self.settings = KpiSettings.model_validate(
            {"target": "kpi", "window": "14d", "measures": ["asvim"]} | settings
        )
        table = table_from_frame(frame, self.settings.target)
        first = frame.index[0].to_pydatetime()
        self._watch = Watch(
            "kpi", self.settings, CLOCK, first, table.between, lambda jobs: [*map(self._measure, jobs)]
        )

    def run(self, end):
        window = self._watch.window(end, self.memory.response if self.memory else "plain")
        memory = remembered(self.memory, window.span, self.accepted, BaselineCalendar(self.settings, CLOCK))
        result, memory = self._watch.judge(window, self._measure(window.job), memory, self.acknowledged)
        self.memory = type(memory).model_validate_json(memory.model_dump_json())
        return result


def new_findings(results):
    return [finding for result in results for finding in result.findings if finding.state == "new"]
