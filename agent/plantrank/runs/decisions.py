"""`acknowledge` and `rebaseline`. Each is one short write, so neither waits for a run to end."""

from plantrank.config.plant import Config
from plantrank.errors import DataError, UsageError
from plantrank.store.store import open_store
from plantrank_reports.formats import moment, plain


def acknowledge(config: Config, finding_id: str, kpi: str | None = None) -> str:
    """Silences a finding, and returns the line to print."""
    finding_id = finding_id.strip().lower()
    with open_store(config, create=False) as store:
        searched = config.kpis if kpi is None else [config.kpi_name(kpi)]
        owners = [name for name in searched if finding_id in store.finding_ids(name)]
        if not owners:
            raise UsageError(f"there is no finding {finding_id!r}; `plantrank status` lists the open ones")
        if len(owners) > 1:
            raise UsageError(f"say which KPI with --kpi: {', '.join(owners)}")
        store.acknowledge(owners[0], finding_id)
        latest = store.latest_summary(owners[0])
    still_open = {
        one.id: one.headline for one in (latest.findings if latest else ()) if one.state != "resolved"
    }
    what = still_open.get(finding_id, "It is not open in the latest window.")
    return plain(f"Acknowledged {finding_id} of {owners[0]}. {what}")


def rebaseline(config: Config, kpi: str) -> str:
    """Accepts the latest window as normal, and returns the line to print."""
    with open_store(config, create=False) as store:
        end = store.rebaseline(kpi)
    if end is None:
        raise DataError(f"{kpi} has no result yet to accept as normal; run it first")
    when = moment(end, config.timezone)
    return plain(f"The window of {kpi} that ends {when} is now normal. The next run judges against it.")
