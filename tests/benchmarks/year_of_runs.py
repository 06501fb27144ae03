"""Daily runs on a simulated clock and a simulated plant: do memory, open files and time stay flat?

python -m tests.benchmarks.year_of_runs [--days 365] [--history 420] [--workers]

Rounds run in this process, so that whatever they leak adds up. With --workers each gets a fresh process, as
under `serve`, and the memory and open files are those of the long-lived one.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
import time_machine

from plantrank.config.plant import parse_config
from plantrank.runs.child import run_in_child
from plantrank.runs.runner import work_through
from plantrank.serve import schedule as scheduling
from plantrank.serve.schedule import Schedule
from plantrank.serve.web import serving_http
from plantrank.store.store import open_store
from tests.support.databases import PostgreSQL
from tests.support.mail import SmtpServer
from tests.support.mill import KPI, SOURCE, day, record, simulate_mill
from tests.support.needs import free_port

PERIODS = 12
# How far the last period's median may exceed that of the first after a quarter: a factor, and an amount.
# In one process, SQLAlchemy's bounded caches take about 80 runs to fill, so a short run shows growth.
FLAT = {"memory, MB": (1.05, 0), "open files": (1, 1), "threads": (1, 1), "CPU s a run": (1.25, 0)}


def cpu_seconds():
    return sum(psutil.Process().cpu_times()[:4])  # with the workers that have ended


def in_worker(work, *limits):
    return run_in_child(partial(work_at, time.time(), work), *limits)


def work_at(now, work):
    time_machine.travel(now).start()
    return work()


def live(folder, options):
    """Gives a row of figures for each day."""
    last = options.history + options.days
    freezes = range(options.history + 20, last, 45)
    mill = simulate_mill(last + 1, change=options.history + options.days // 2, freezes=freezes)
    process = psutil.Process()
    with ExitStack() as stack:
        historian = stack.enter_context(PostgreSQL().running()).new_database()
        mail = SmtpServer(folder).start("starttls")
        stack.callback(mail.stop)
        tables = {"sources": {"historian": SOURCE | {"url": historian}}, "kpis": {"energy": KPI}}
        tables |= {"email": mail.settings(), "server": {"listen": f"127.0.0.1:{free_port()}"}}
        config = parse_config(tables, folder)
        clock = stack.enter_context(time_machine.travel(day(0)))
        store = stack.enter_context(open_store(config))
        stack.enter_context(serving_http(config, store))
        scheduling.run_in_child = in_worker if options.workers else lambda work, *_: work_through(*work.args)
        schedule = Schedule(config, store)
        record(historian, mill[: day(options.history)])
        for today in range(options.history, last):
            clock.move_to(now := day(today) + timedelta(hours=6))
            record(historian, mill[day(today - 1) : now])
            cpu, started = cpu_seconds(), time.perf_counter()
            schedule.tick()
            cpu, ran = cpu_seconds() - cpu, time.perf_counter()
            build_opener(ProxyHandler({})).open(f"http://{config.server.listen}/metrics").close()
            yield {
                "memory, MB": process.memory_info().rss / 1e6,
                "open files": process.num_fds(),
                "threads": process.num_threads(),
                "CPU s a run": cpu,
                "s a run": ran - started,
                "s a scrape": time.perf_counter() - ran,
                "state, MB": sum(path.stat().st_size for path in config.state_path.rglob("*")) / 1e6,
            }
            assert store.entries("energy", newest=1)[0].window_end == day(today), store.health.by_kpi()
            assert len(mail.received) == 1
            mail.received.clear()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--history", type=int, default=420, help="days in the historian before the first run")
    parser.add_argument("--workers", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        _, *days = live(Path(folder), options)  # the first also pulls the history and loads the libraries
    n_periods = min(PERIODS, len(days))
    edges = [len(days) * number // n_periods for number in range(n_periods + 1)]
    medians = []
    print("medians of days", *days[0], sep="\t")
    for first, end in pairwise(edges):
        medians.append({name: statistics.median(one[name] for one in days[first:end]) for name in days[0]})
        print(f"{first + 2} to {end + 1}", *(f"{value:.4g}" for value in medians[-1].values()), sep="\t")
    settled = medians[n_periods // 4]
    grew = [
        name for name, (factor, amount) in FLAT.items() if medians[-1][name] > factor * settled[name] + amount
    ]
    print(f"grew: {'; '.join(grew)}" if grew else "flat")
    sys.exit(bool(grew))


if __name__ == "__main__":
    main()
