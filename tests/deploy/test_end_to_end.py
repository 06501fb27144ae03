"""PostgreSQL historian, `serve`, SMTP over STARTTLS and Prometheus: each a real process or server."""

import os
import re
import secrets
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from string import Template
from types import SimpleNamespace

import httpx
import pytest
import sqlalchemy as sa
import tomli_w

from plantrank.demo.folder import write_historian
from tests.support.databases import execute
from tests.support.mail import SmtpServer
from tests.support.mill import KPI, simulate_mill
from tests.support.namespaces import with_read_only
from tests.support.needs import ROOT, free_port, program
from tests.support.prometheus import DEPLOY, dashboard, rules_in, running_prometheus
from tests.support.small_site import text_of

READER, AWAY = "process@plant.example", "away@plant.example"
DAYS = 49


def make_historian(server, password):
    """With the logins of the compose file. The driver changed a week ago."""
    url = server.new_database()
    psql = [program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={DEPLOY / 'demo/logins.sql'}"]
    environment = os.environ | {"PLANTRANK_PASSWORD": password}
    subprocess.run([*psql, url.replace("+psycopg", "")], env=environment, check=True)
    start = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=DAYS)
    write_historian(url, simulate_mill(DAYS + 2, start, change=DAYS - 7))
    return url.replace("postgres@", "plantrank@")


def write_config(folder, server, historian, mail, listen):
    """The compose file's, with these servers and a smaller plant."""
    config = tomllib.loads((DEPLOY / "demo/plant.toml").read_text(encoding="utf-8"))
    config["sources"]["historian"]["url"] = historian
    config["store"]["url"] = server.url("plantrank").replace("postgres@", "plantrank@")
    config |= {
        "state_dir": "state",
        "server": {"listen": listen},
        "tags": {},
    }
    config["kpis"] = {"energy": KPI | {"schedule": config["kpis"]["production"]["schedule"]}}
    config["email"] = mail.settings(to=[READER, AWAY])
    (folder / "plant.toml").write_text(tomli_w.dumps(config), encoding="utf-8")
    return folder / "plant.toml"


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgresql_server):
    folder, password = tmp_path_factory.mktemp("site"), secrets.token_hex()
    listen = f"127.0.0.1:{free_port()}"
    (home := folder / "home").mkdir()
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "PLANTRANK_PASSWORD": password}
    with ExitStack() as stack:
        mail = SmtpServer(folder).start("starttls")
        stack.callback(mail.stop)
        mail.refuse = {AWAY: "450 4.2.2 mailbox full"}  # so that a digest waits
        historian = make_historian(postgresql_server, password)
        stack.callback(execute, postgresql_server.url(), "DROP DATABASE plantrank WITH (FORCE)")
        config = write_config(folder, postgresql_server, historian, mail, listen)
        read_only = [ROOT, Path(sys.prefix), home]
        command = with_read_only(read_only, [sys.executable, "-m", "plantrank", "serve", "-c", config])
        log = stack.enter_context((folder / "log").open("w"))
        service = stack.enter_context(subprocess.Popen(command, env=environment, cwd=home, stderr=log))
        stack.callback(service.terminate)
        stack.callback(lambda: print((folder / "log").read_text()))
        prometheus = stack.enter_context(running_prometheus(folder / "prometheus", listen))
        prometheus.wait_for("plantrank_last_run_failed")
        prometheus.wait_for('plantrank_outbox_messages{state="waiting"} == 1', 60)
        yield SimpleNamespace(**locals())


def test_prometheus_fires_the_drift_alert_and_no_other(site):
    site.prometheus.wait_for('ALERTS{alertstate="firing"}', 60)
    (alert,) = [one for one in site.prometheus.get("alerts")["alerts"] if one["state"] == "firing"]
    assert (alert["labels"]["alertname"], alert["labels"]["kpi"]) == ("PlantrankRankingDrift", "energy")
    assert alert["annotations"]["summary"] == "energy: what drives it has changed"
    rules = [rule for group in site.prometheus.get("rules")["groups"] for rule in group["rules"]]
    assert [rule["name"] for rule in rules if rule["health"] == "err"] == []


def test_the_mail_names_the_new_driver_and_carries_the_report(site):
    (message,) = site.mail.messages_to(READER)
    (report,) = (site.folder / "state/reports/energy").iterdir()
    assert "damper" in message["Subject"].lower() and "plantrank acknowledge" in text_of(message)
    (attached,) = message.iter_attachments()
    assert attached.get_content().splitlines() == report.read_text(encoding="utf-8").splitlines()


def test_it_works_where_the_package_and_the_home_are_read_only(site):
    for folder in site.read_only:
        as_the_service_sees_it = f"/proc/{site.service.pid}/root{folder}"
        assert os.statvfs(as_the_service_sees_it).f_flag & os.ST_RDONLY
    assert list((site.folder / "state/compiled").rglob("*.nbi"))
    assert "WARNING" not in (site.folder / "log").read_text()


def test_the_services_login_cannot_write_to_the_historian(site):
    with pytest.raises(sa.exc.ProgrammingError, match="permission denied"):
        execute(sa.make_url(site.historian).set(password=site.password), "DELETE FROM history")


def test_the_live_metrics_pass_promtool(site):
    metrics = httpx.get(f"http://{site.listen}/metrics", timeout=60, trust_env=False).raise_for_status()
    subprocess.run([program("promtool"), "check", "metrics"], input=metrics.content, check=True)


def test_every_dashboard_query_returns_data(site):
    chosen = {"__range": "30d"}
    for variable in dashboard()["templating"]["list"]:
        if variable["type"] == "query":  # as Grafana does, take the first value
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            match = {"match[]": Template(selector).substitute(chosen)}
            chosen[variable["name"]] = site.prometheus.get(f"label/{label}/values", **match)[0]
    targets = [target for panel in dashboard()["panels"] for target in panel.get("targets", ())]
    assert targets
    for target in targets:
        ask = site.prometheus.query if target.get("instant") else site.prometheus.query_range
        found = ask(Template(target["expr"]).substitute(chosen))
        assert found, target["expr"]
        for label in re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", "")):
            assert label in found[0]["metric"]


def test_every_alert_selects_data_that_has_the_labels_it_names(site):
    for rule in rules_in("prometheus/alerts.yml"):
        selectors = re.findall(r"\b(?:plantrank_\w+|up\b)(?:\{[^}]*\})?", rule["expr"])
        named = set(re.findall(r"\$labels\.(\w+)", str(rule["annotations"])))
        assert selectors and named
        for selector in selectors:
            found = site.prometheus.query(selector)
            assert found and named <= set(found[0]["metric"]), selector


def test_grafanas_rules_ask_what_prometheus_answers(site):
    rules = rules_in("grafana/provisioning/alerting/plantrank.yml")
    answers = {rule["title"]: site.prometheus.query(rule["data"][0]["model"]["expr"]) for rule in rules}
    values = {title: [one["value"][1] for one in found] for title, found in answers.items() if found}
    assert values == {"PlantrankRankingDrift": ["1"]}
