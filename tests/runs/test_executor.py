import itertools
import os
from contextlib import closing

import pytest

from plantrank.errors import DataError, PlantrankError
from plantrank.runs import executor as executors
from plantrank.runs import runner
from plantrank.runs.executor import DaskExecutor, LocalExecutor
from tests.support import jobs
from tests.support.needs import free_port
from tests.support.small_site import Site, day


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    on_loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    scheduler = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **on_loopback
    ) as cluster:
        yield cluster


@pytest.fixture(scope="module", params=["local", "dask"])
def executor(request):
    if request.param == "local":
        made = LocalExecutor(2, seconds_before_workers=0)
    else:
        made = DaskExecutor(request.getfixturevalue("cluster").scheduler_address)
    with closing(made):
        yield made


def test_short_work_stays_in_this_process_with_every_core():
    with closing(LocalExecutor(4)) as executor:
        assert list(executor.map(jobs.describe, range(20))) == [(job, 4, os.getpid()) for job in range(20)]


def test_long_work_goes_to_workers_in_order_and_only_a_little_ahead(executor):
    endless = itertools.count()
    answers = list(itertools.islice(executor.map(jobs.describe, endless), 12))
    assert [job for job, _, _ in answers] == list(range(12))
    assert all(n_jobs == 1 and process != os.getpid() for _, n_jobs, process in answers[1:])
    assert next(endless) <= 12 + 5


def test_a_jobs_error_comes_in_its_place(executor):
    answers = executor.map(jobs.refuse_seven, range(12))
    assert list(itertools.islice(answers, 7)) == list(range(7))
    with pytest.raises(DataError, match="seven"):
        next(answers)


def test_a_lost_worker_loses_nothing(executor, tmp_path):
    marker = tmp_path / "died"
    work = [(number, str(marker)) for number in range(16)]
    assert list(executor.map(jobs.square_but_die_once, work)) == [number**2 for number in range(16)]
    assert marker.exists()


def test_a_backfill_on_a_cluster_that_loses_a_worker_equals_the_local_one(cluster, tmp_path):
    import psutil

    def kill_a_worker(done, total):
        if done == 1:
            psutil.Process(next(iter(cluster.workers.values())).pid).kill()

    local, remote = (
        Site(tmp_path / "local"),
        Site(tmp_path / "remote", compute={"dask": cluster.scheduler_address}),
    )
    report = runner.backfill(remote.config, day(4), day(10), progress=kill_a_worker)
    assert len(report.results) == 7
    assert report.results == runner.backfill(local.config, day(4), day(10)).results


def test_a_cluster_that_is_down_is_named(monkeypatch):
    monkeypatch.setattr(executors, "_CLUSTER_TIMEOUT_SECONDS", 0.3)
    address = f"tcp://127.0.0.1:{free_port()}"
    with closing(DaskExecutor(address)) as executor, pytest.raises(PlantrankError, match=address):
        list(executor.map(jobs.describe, [1]))
