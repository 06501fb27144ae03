"""What can be checked of the files in deploy/ without Grafana, a container engine or systemd running."""

import json
import runpy
import subprocess
import tomllib
from itertools import combinations
from pathlib import Path

import jsonschema
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from plantrank.config.plant import load_config
from tests.support.needs import ROOT, data_file, program
from tests.support.prometheus import DEPLOY, dashboard, read_yaml, rules_in

CASES = Path(__file__).with_name("alert_cases.yml")
MANUAL = ROOT / "docs" / "deployment.md"


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", "config", DEPLOY / "prometheus/prometheus.yml"],
        ["check", "rules", "--lint-fatal", DEPLOY / "prometheus/alerts.yml"],
        ["test", "rules", CASES],
    ],
)
def test_promtool_passes(arguments):
    subprocess.run([program("promtool"), *arguments], check=True)


def test_every_alert_has_a_case_and_a_line_in_the_manual():
    for rule in rules_in("prometheus/alerts.yml"):
        assert f'alertname="{rule["alert"]}"' in CASES.read_text(encoding="utf-8")
        assert f"`{rule['alert']}`" in MANUAL.read_text(encoding="utf-8")


def test_grafanas_rules_are_current_and_name_its_data_source():
    script = runpy.run_path(str(DEPLOY / "grafana/make_alerts.py"))
    assert script["TARGET"].read_text(encoding="utf-8") == script["grafana_rules"]()
    (source,) = read_yaml("grafana/provisioning/datasources/plantrank.yml")["datasources"]
    assert source["uid"] == script["DATA_SOURCE"]


def test_the_dashboard_fits_grafanas_schema():
    schema = data_file("grafana/dashboard.schema.json").read_text(encoding="utf-8")
    jsonschema.validate(dashboard(), json.loads(schema))


def test_no_two_panels_share_a_place_or_an_id():
    def cells(x, y, w, h):
        return {(across, down) for across in range(x, x + w) for down in range(y, y + h)}

    for one, other in combinations(dashboard()["panels"], 2):
        assert one["id"] != other["id"] and not cells(**one["gridPos"]) & cells(**other["gridPos"])


def test_systemd_has_no_remark_on_the_unit_and_finds_it_hardened(tmp_path):
    analyze, unit = program("systemd-analyze"), tmp_path / "plantrank.service"
    shipped = (DEPLOY / "systemd" / unit.name).read_text(encoding="utf-8")
    unit.write_text(shipped.replace("/opt/plantrank/bin/plantrank", program("true")))  # it must exist
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True, check=True)
    assert unit.name not in verified.stderr
    subprocess.run([analyze, "security", "--offline=true", "--threshold=20", unit], check=True)


def test_compose_publishes_on_loopback_alone_and_has_no_default_password():
    services = read_yaml("compose.yaml")["services"].values()
    ports = [port for service in services for port in service.get("ports", ())]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)
    variables = [item for service in services for item in service.get("environment", {}).items()]
    passwords = [value for name, value in variables if "PASSWORD" in name]
    assert passwords and all(value.startswith("${") and ":?" in value for value in passwords)


def test_compose_and_the_demos_config_agree():
    services, config = read_yaml("compose.yaml")["services"], load_config(DEPLOY / "demo/plant.toml")
    mounts = [volume.split(":") for service in services.values() for volume in service.get("volumes", ())]
    assert [
        source for source, *_ in mounts if source.startswith(".") and not (DEPLOY / source).exists()
    ] == []
    assert f"state:{config.state_dir}" in services["plantrank"]["volumes"]
    assert config.store.password_env in services["plantrank"]["environment"]
    assert config.email.host in services
    assert read_yaml("demo/targets.yml") == [{"targets": [f"plantrank:{config.server.address[1]}"]}]


def test_the_constraints_pin_what_the_project_requires():
    text = (DEPLOY / "constraints.txt").read_text(encoding="utf-8")
    assert "://" not in text
    pins = [Requirement(line) for line in text.splitlines() if not line.startswith("#")]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [needs for name, needs in project["optional-dependencies"].items() if f"--extra {name}" in text]
    for needed in map(Requirement, sum(extras, project["dependencies"])):
        pinned = [
            one.version for pin in pins if pin.name == canonicalize_name(needed.name) for one in pin.specifier
        ]
        assert pinned and all(version in needed.specifier for version in pinned), needed
