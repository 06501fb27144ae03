"""How long `status`, a scrape and one report take on a store of simulated results.

python -m tests.benchmarks.store_reads [KPIS] [DAYS]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from plantrank.publish.report_files import KpiReports, write_index
from plantrank.publish.status import scrape
from plantrank.store.store import open_store
from tests.support.results import DAY, END, make_result
from tests.support.small_site import KPI, Site


def best_of_three(work):
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def main(n_kpis=100, days=365):
    result = make_result(n_tags=50, findings=["ranking_drift"])
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), days=0, kpis={f"kpi{number}": KPI for number in range(n_kpis)})
        config = site.config
        with open_store(config) as store:
            for kpi in config.kpis:
                for back in reversed(range(days)):
                    store.save(result.model_copy(update={"kpi": kpi, "end": END - back * DAY}), {}, "")
            status = [sys.executable, "-m", "plantrank", "status", "-c", site.path]
            works = {
                "status": lambda: subprocess.check_output(status),
                "scrape": lambda: scrape(config, store),
                "report": lambda: KpiReports(config, store, "kpi0").write(END),
                "index": lambda: write_index(config, store),
            }
            print(f"{n_kpis} KPIs, {days} windows each: {store.database.file.stat().st_size / 1e6:,.0f} MB")
            for name, work in works.items():
                print(f"{name:8}{best_of_three(work):6.2f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
