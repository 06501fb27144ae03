"""`acknowledge` and `rebaseline`. Each is one short write, so neither waits for a run to end."""

from plantrank.config.plant import Config
from plantrank.errors import DataError, UsageError
from plantrank.store.store import open_existing_store
from plantrank_reports.formats import moment, plain


def acknowledge(config: Config, finding_id: str, kpi: str | None = None) -> str:
    """Says what was done."""
    finding_id = finding_id.strip().lower()
    with open_existing_store(config) as store:
        searched = config.kpis if kpi is None else [config.kpi_name(kpi)]
        owners = [name for name in searched if finding_id in store.finding_ids(name)]
        if not owners:
            raise UsageError(f"there is no finding {finding_id!r}; `plantrank status` lists the open ones")
        if len(owners) > 1:
            raise UsageError(f"say which KPI with --kpi: {', '.join(owners)}")
        store.acknowledge(owners[0], finding_id)
        latest = store.latest_summary(owners[0])
    still_open = {
        found.id: found for found in (latest.findings if latest else ()) if found.state != "resolved"
    }
    what = (
        still_open[finding_id].headline
        if finding_id in still_open
        else "It is not open in the latest window."
    )
    return plain(f"Acknowledged {finding_id} of {owners[0]}. {what}")


def rebaseline(config: Config, kpi: str) -> str:
    """Says what was done."""
    with open_existing_store(config) as store:
        end = store.rebaseline(kpi)
    if end is None:
        raise DataError(f"{kpi} has no result yet to accept as normal; run it first")
    when = moment(end, config.timezone)
    return plain(f"The window of {kpi} that ends {when} is now normal. The next run judges against it.")
