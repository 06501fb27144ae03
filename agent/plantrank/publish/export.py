"""`export`: the stored history as one table."""

from collections.abc import Sequence
from pathlib import Path

from plantrank.config.plant import Config
from plantrank.errors import DataError, UsageError
from plantrank.store.files import replacing
from plantrank.store.store import open_store
from plantrank_reports.export import write_history


def export_history(config: Config, kpis: Sequence[str], path: Path) -> int:
    """Gives the number of windows written."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise UsageError(f"cannot export to {path}: the name must end in .csv or .parquet")
    with open_store(config, create=False) as store:
        n_windows = sum(len(store.entries(kpi)) for kpi in kpis)
        if not n_windows:
            raise DataError(f"there is no result yet for {', '.join(kpis)}")
        results = (result for kpi in kpis for result in store.results(kpi))
        with replacing(path) as draft:
            write_history(results, draft, parquet=suffix == ".parquet")
    return n_windows
