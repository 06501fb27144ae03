"""`export`: the stored history as a table."""

from collections.abc import Sequence
from pathlib import Path

from plantrank.config.plant import Config
from plantrank.errors import DataError, PlantrankError, UsageError
from plantrank.store.store import open_existing_store
from plantrank_reports.export import write_history
from plantrank_reports.formats import count


def export_history(config: Config, kpis: Sequence[str], path: Path) -> str:
    """Says what was done."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise UsageError(f"cannot export to {path}: the name must end in .csv or .parquet")
    with open_existing_store(config) as store:
        n_windows = sum(len(store.entries(kpi)) for kpi in kpis)
        if not n_windows:
            raise DataError(f"there is no result yet for {', '.join(kpis)}")
        try:
            write_history((result for kpi in kpis for result in store.results(kpi)), path)
        except OSError as error:
            raise PlantrankError(f"cannot write {path}: {error.strerror or error}") from None
    return f"Wrote {count(n_windows, 'window')} to {path}"
