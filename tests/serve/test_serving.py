"""`serve` as a real process, its child processes, and its HTTP server."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from plantrank.config.clock import utc_now
from plantrank.errors import DataError, PlantrankError
from plantrank.publish.report_files import report_href
from plantrank.publish.status import scrape
from plantrank.runs.child import ChildLostError, run_in_child
from plantrank.serve.web import WebServer, serving_http
from plantrank.store import schema
from plantrank.store.files import write_whole
from plantrank.store.health import Attempt
from plantrank.store.outbox import Audience
from plantrank.store.store import open_store
from plantrank_reports.metrics import METRICS
from tests.support import jobs
from tests.support.needs import ROOT, free_port, program
from tests.support.results import DAY, END, HOSTILE_NAMES, make_finding, make_result
from tests.support.small_site import KPI, START, Site


def get(port, path, method="GET"):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def eventually(condition):
    give_up = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.1)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_child_that_hangs_is_killed_at_the_deadline():
    with pytest.raises(ChildLostError, match="no progress"):
        list(run_in_child(jobs.hang, silence=0.5, stop=lambda: False))
    assert not [child for child in psutil.Process().children() if "spawn_main" in " ".join(child.cmdline())]


@pytest.mark.parametrize(
    ("work", "error", "cause"),
    [(jobs.crash, ChildLostError, "status 3"), (jobs.refuse, DataError, "no data")],
)
def test_a_childs_crash_or_error_is_raised_in_the_parent(work, error, cause):
    with pytest.raises(error, match=cause):
        list(run_in_child(work, silence=240, stop=lambda: False))


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def site(tmp_path, port):
    email = {"host": "127.0.0.1", "sender": "a@plant.example", "to": ["b@plant.example"]}
    server = {"listen": f"127.0.0.1:{port}", "log_format": "json"}
    return Site(tmp_path / "site", days=0, server=server, email=email, metrics={"max_players": 7})


@pytest.fixture
def store(site, clock):
    clock.move_to(END)
    with open_store(site.config) as store:
        yield store


@contextmanager
def served(site):
    with (site.folder / "log").open("w") as log:
        process = psutil.Popen([sys.executable, "-m", "plantrank", "serve", "-c", site.path], stderr=log)
    try:
        yield process
    finally:
        if process.poll() is None:
            process.kill()
        process.wait()


def test_serve_runs_mails_answers_and_stops_cleanly(site, port, smtp_server, cli):
    today = (utc_now() - START).days
    site.record(today - 5, today + 2)
    site.configure(email=smtp_server.settings())
    with served(site) as process:
        eventually(lambda: smtp_server.received or process.poll() is not None)
        assert 'plantrank_rank{kpi="energy",measure="asvim",tag="feed"} 1.0' in get(port, "/metrics")[1]
        assert get(port, "/healthz") == (200, "ok\n")
        assert "energy" in get(port, "/")[1]
        second = subprocess.run(process.args, capture_output=True, text=True)
        assert (second.returncode, "another `plantrank serve`" in second.stderr) == (1, True)
        process.terminate()
        if sys.platform == "win32":  # where that is a kill
            return
        assert process.wait(60) == 0
    lines = [json.loads(line) for line in (site.folder / "log").read_text().splitlines()]
    assert {line["level"] for line in lines} == {"info"}
    assert (lines[1]["kpi"], lines[-1]["message"]) == ("energy", "stopped")


def test_a_hung_source_blocks_no_scrape_and_a_kill_leaves_no_orphan(site, port):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://reader@127.0.0.1:{silent.getsockname()[1]}/plant"
        site.configure(sources={"historian": {"type": "sql", "url": url, "table": "t", "time_column": "ts"}})
        silent.settimeout(240)
        with served(site) as process, silent.accept()[0]:
            assert get(port, "/metrics")[0] == 200
            children = process.children()
            process.kill()
            eventually(lambda: all(map(is_gone, children)))
    assert children


def test_pages_come_from_the_store_and_no_file_is_served(site, store, port):
    site.configure(kpis={"온도": KPI})
    store.save(make_result("온도"), {}, "")
    write_whole(site.folder / "state" / "private.html", "page")
    href = report_href("온도", END)
    others = ["/../private.html", "/%2e%2e/private.html", "/%00.html", "/" + "a" * 5000 + ".html"]
    with serving_http(site.config, store):
        assert f'href="{href}"' in get(port, "/")[1]
        assert get(port, "/index.html") == get(port, "/")
        assert "Air temperature" in get(port, f"/{href}?from=mail")[1]
        assert not (site.folder / "state" / "reports").exists()
        for path in [*others, f"/{report_href('온도', END + DAY)}"]:
            assert get(port, path)[0] == 404, path
        assert get(port, "/metrics", "POST")[0] == 501
        assert get(port, "/metrics", "HEAD") == (200, "")
        with pytest.raises(PlantrankError, match=r"server\.listen"), serving_http(site.config, store):
            pass
        with store.database.writing() as connection:
            schema.kpis.drop(connection)
        assert get(port, "/metrics")[0] == get(port, "/healthz")[0] == 503


def test_fifty_scrapes_at_once_are_all_answered(site, store, port):
    store_everything(store)
    # Nothing is accepted until all have connected, so they must fit in the listen backlog.
    with WebServer(site.config, store) as server, ExitStack() as stack:
        scrapes = [
            stack.enter_context(closing(HTTPConnection("127.0.0.1", port, timeout=30))) for _ in range(50)
        ]
        for connection in scrapes:
            connection.request("GET", "/metrics")
        for _ in scrapes:
            server.handle_request()
        assert {one.getresponse().read().decode() for one in scrapes} == {scrape(site.config, store)}


def samples(site, store):
    families = text_string_to_metric_families(scrape(site.config, store))
    return {
        (sample.name.removeprefix("plantrank_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def names(found):
    return {name for name, *_ in found}


def store_everything(store):
    result = make_result("energy", findings=["kpi_shift"], n_tags=30, names=HOSTILE_NAMES)
    result = result.model_copy(update={"baseline": result.baseline.model_copy(update={"kendall_tau": 0.9})})
    store.save(result, {}, "", Audience(("b@plant.example",)))
    store.health.record("energy", Attempt(ends=[END], last_sample=END - DAY), 2.5, Audience(), END)


def test_what_is_unknown_is_absent(site, store):
    assert names(samples(site, store)) == {"build_info", "outbox_messages", "run_failures_total", "standing"}


def test_every_metric_is_exported_documented_and_passes_promtool(site, store):
    store_everything(store)
    found = samples(site, store)
    assert names(found) == set(METRICS)
    assert found["rank", "energy", "asvim", HOSTILE_NAMES[4]] == 5
    assert sum(key[0] == "share" for key in found) == 2 * 7
    assert (found["data_age_seconds", "energy"], found["outbox_messages", "waiting"]) == (86_400, 1)
    manual = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")
    assert [name for name in METRICS if f"`plantrank_{name}`" not in manual] == []
    subprocess.run(
        [program("promtool"), "check", "metrics"], input=scrape(site.config, store).encode(), check=True
    )


def test_metrics_follow_acknowledgements_weak_models_and_the_config(site, store):
    store_everything(store)
    assert samples(site, store)["open_findings", "kpi_shift", "energy"] == 1
    store.acknowledge(make_finding("kpi_shift").id)
    assert samples(site, store)["open_findings", "kpi_shift", "energy"] == 0
    store.save(make_result("energy", END + DAY, status="weak_model"), {}, "")
    found = samples(site, store)
    assert found["ranking_status", "energy", "weak_model"] == 1
    assert not names(found) & {"share", "rank", "rank_agreement"}
    assert not any(HOSTILE_NAMES[0] in key for key in found)
    site.configure(kpis={"other": KPI})
    assert not any("energy" in key for key in samples(site, store))
