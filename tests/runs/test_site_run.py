"""Many KPIs run side by side, in a process for each lane."""

import psutil

from plantrank.runs import runner
from plantrank.runs.requests import Finished, Progress, Run
from tests.support.small_site import KPI, Site, day

KPIS = {f"k{idx}": KPI | {"random_state": idx} for idx in range(8)}


def test_lanes_give_the_results_of_one_process(tmp_path):
    results = []
    for cores in (1, 2):
        site = Site(tmp_path / str(cores), kpis=KPIS, compute={"cores": cores})
        results.append({result.kpi: result for result in runner.run(site.config, day(10)).results})
    assert results[0] == results[1]
    assert set(results[0]) == set(KPIS)


def test_a_kpi_whose_process_is_killed_fails_alone(tmp_path):
    site = Site(tmp_path, kpis=KPIS, compute={"cores": 2})
    before, finished, killed = psutil.Process().children(), {}, False
    for event in runner.work_through(site.config, dict.fromkeys(KPIS, Run(day(10), False, 0.0))):
        if isinstance(event, Progress) and not killed:
            for child in psutil.Process().children():
                if child not in before and "--multiprocessing-fork" in child.cmdline():
                    child.kill()
                    killed = True
        elif isinstance(event, Finished):
            finished[event.kpi] = event.attempt
    assert set(finished) == set(KPIS)
    (failure,) = [attempt for attempt in finished.values() if attempt.failed]
    assert "ended unexpectedly" in failure.trouble
