"""`acknowledge`, `rebaseline` and `report`. None waits for a run to end, and each returns what to print."""

from datetime import datetime

from plantrank.config.plant import Config
from plantrank.errors import DataError, PlantrankError, UsageError
from plantrank.publish.report_files import KpiReports, write_index
from plantrank.publish.status import write_textfile
from plantrank.store.store import Store, open_store
from plantrank_reports.formats import listing, moment, plain


def acknowledge(config: Config, finding_id: str, kpi: str | None = None) -> str:
    """Silences a finding under every KPI that has it, even where one `kpi` is named."""
    finding_id = finding_id.strip().lower()
    with open_store(config, create=False) as store:
        owners = [name for name in config.kpis if name in store.kpis_with(finding_id)]
        if not owners or (kpi is not None and config.kpi_name(kpi) not in owners):
            raise UsageError(f"there is no finding {finding_id!r}; `plantrank status` lists the open ones")
        store.acknowledge(finding_id)
        latest = filter(None, map(store.latest_summary, owners))
        headlines = [
            found.headline
            for result in latest
            for found in result.findings
            if found.id == finding_id and found.state != "resolved"
        ]
        _show_decision(config, store, owners)
    what = headlines[0] if headlines else "It is not open in the latest window."
    return plain(f"Acknowledged {finding_id} of {listing(owners)}. {what}")


def rebaseline(config: Config, kpi: str) -> str:
    """Accepts the latest window as normal. Its findings, but for instruments', are silenced at once."""
    with open_store(config, create=False) as store:
        end = store.rebaseline(kpi)
        if end is None:
            raise DataError(f"{kpi} has no result yet to accept as normal; run it first")
        for finding in store.summary(kpi, end).active_findings:
            if finding.kind != "instrument":
                store.acknowledge(finding.id)
        _show_decision(config, store, [kpi])
    when = moment(end, config.timezone)
    return plain(
        f"The window of {kpi} that ends {when} is now normal. "
        "The baseline starts again, so no shift or drift is raised until it holds four weeks."
    )


def write_report(config: Config, kpi: str, at: datetime | None) -> str:
    """Of the stored window that ends at `at`, or else the last before it."""
    with open_store(config, create=False) as store:
        ends = [entry.window_end for entry in store.entries(kpi) if at is None or entry.window_end <= at]
        if not ends:
            when = f" up to {moment(at, config.timezone)}" if at else ""
            raise DataError(f"{kpi} has no stored window{when}; `plantrank backfill` adds some")
        return f"Report: {KpiReports(config, store, kpi).write(ends[-1])}"


def _show_decision(config: Config, store: Store, kpis: list[str]) -> None:
    try:
        for kpi in kpis:
            reports = KpiReports(config, store, kpi)
            for end in reports.changed():
                reports.write(end)
        write_index(config, store)
        problems = list(write_textfile(config, store))
    except OSError as error:
        problems = [str(error)]
    if problems:
        raise PlantrankError(f"it is stored, but will show only after the next run: {problems[0]}")
