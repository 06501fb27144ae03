"""One stretch of work on the state: KPIs in turn, then the index, the tidying up and the mail."""

import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from plantrank.config.plant import Config
from plantrank.errors import PlantrankError, UsageError
from plantrank.ingest.plant_data import PlantData
from plantrank.publish.audience import all_recipients, audience_of
from plantrank.publish.report_files import remove_reports, write_index
from plantrank.runs.executor import Executor, open_executor
from plantrank.runs.kpi_run import KpiRun
from plantrank.runs.windows import history_start
from plantrank.store.database import StoreError
from plantrank.store.health import Attempt
from plantrank.store.outbox import NOBODY
from plantrank.store.store import Store
from plantrank_connectors.secrets import scrub

_KEEP_UNUSED = timedelta(days=35)  # measurements, and mail that cannot be delivered


@dataclass(frozen=True)
class SiteRun:
    """Its KPIs share one `PlantData`, so a tag that several need is pulled once."""

    config: Config
    store: Store
    data: PlantData
    executor: Executor

    @contextmanager
    def attempt(
        self, kpi: str, on_window: Callable[[int, int], None], *, quiet: bool = False
    ) -> Iterator[KpiRun]:
        """For one KPI's work, whose `outcome` it records. No error escapes to stop the other KPIs."""
        audience = NOBODY if quiet else audience_of(self.config, kpi)
        run = KpiRun(self.config, kpi, self.data, self.store, self.executor, audience, on_window)
        started = time.monotonic()
        try:
            yield run
        except Exception as error:
            run.outcome = Attempt(
                self._explain(error), failed=True, wrong_config=isinstance(error, UsageError)
            )
        if not quiet and (
            run.outcome.judged or run.outcome.trouble
        ):  # neither a backfill nor a wait is a run
            try:
                self.store.health.record(kpi, run.outcome, time.monotonic() - started, audience)
            except StoreError as error:
                run.outcome = run.outcome if run.outcome.failed else Attempt(str(error), failed=True)

    def tidy(self) -> list[str]:
        """Gives what went wrong: none of it may keep the mail from going out."""
        problems = []
        for step in (self._forget_unused, self._apply_retention, self._write_index):
            try:
                step()
            except Exception as error:
                problems.append(self._explain(error))
        return problems

    def _forget_unused(self) -> None:
        before = self.store.now() - _KEEP_UNUSED
        self.store.forget_measurements(before)
        self.store.outbox.forget_undeliverable(all_recipients(self.config), before)

    def _apply_retention(self) -> None:
        if self.config.retention is None:
            return
        before = self.store.now() - self.config.retention
        remove_reports(self.config, self.store, before)
        latest = {kpi: entry for kpi in self.config.kpis for entry in self.store.entries(kpi, newest=1)}
        if len(latest) == len(self.config.kpis):  # else a KPI's baseline is not known yet
            needed = [history_start(self.config, kpi, latest[kpi].window_end, self.store) for kpi in latest]
            self.data.prune(min(before, *needed))

    def _write_index(self) -> None:
        write_index(self.config, self.store)

    def _explain(self, error: Exception) -> str:
        if isinstance(error, PlantrankError | OSError):
            return str(error)
        if isinstance(error, MemoryError):
            return "the machine ran out of memory; use a longer interval, a shorter window or fewer tags"
        details = self.config.state_path / "last-error.txt"
        with suppress(OSError):
            details.write_text(scrub("".join(traceback.format_exception(error))), encoding="utf-8")
        return scrub(f"unexpected {type(error).__name__}: {error} (details are in {details})")


@contextmanager
def open_site_run(config: Config, store: Store) -> Iterator[SiteRun]:
    """`store` is the `working_store`."""
    with open_executor(config) as executor:
        yield SiteRun(config, store, PlantData(config), executor)
