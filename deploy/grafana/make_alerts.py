"""Writes Grafana's alert rules from Prometheus's, for sites without an Alertmanager. Needs PyYAML."""

from pathlib import Path
from typing import Any

import yaml

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parent / "prometheus" / "alerts.yml"
TARGET = HERE / "provisioning" / "alerting" / "plantrank.yml"
DATA_SOURCE = "plantrank-prometheus"  # its uid in provisioning/datasources

HEADER = "# Written by deploy/grafana/make_alerts.py. Edit deploy/prometheus/alerts.yml, and run that.\n"


def grafana_rule(rule: dict[str, Any]) -> dict[str, Any]:
    # Prometheus fires for each series that a query returns, Grafana for each value over a threshold.
    ones = f"({' '.join(rule['expr'].split())}) * 0 + 1"
    query = {"refId": "A", "expr": ones, "instant": True, "range": False}
    over_zero = [{"evaluator": {"type": "gt", "params": [0]}}]
    threshold = {"refId": "B", "type": "threshold", "expression": "A", "conditions": over_zero}
    return {
        "uid": rule["alert"],
        "title": rule["alert"],
        "condition": "B",
        "data": [_step(DATA_SOURCE, query), _step("__expr__", threshold)],
        "for": rule.get("for", "0s"),
        "noDataState": "OK",  # a query returns nothing while all is well
        "execErrState": "Error",
        "labels": rule["labels"],
        "annotations": rule["annotations"],
    }


def _step(source: str, model: dict[str, Any]) -> dict[str, Any]:
    seconds_ago = {"from": 600, "to": 0}
    return {
        "refId": model["refId"],
        "datasourceUid": source,
        "relativeTimeRange": seconds_ago,
        "model": model,
    }


def grafana_rules() -> str:
    groups = [
        {
            "orgId": 1,
            "name": group["name"],
            "folder": "plantrank",
            "interval": "1m",
            "rules": [grafana_rule(rule) for rule in group["rules"]],
        }
        for group in yaml.safe_load(SOURCE.read_text(encoding="utf-8"))["groups"]
    ]
    document = {"apiVersion": 1, "groups": groups}
    return HEADER + yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=110)


if __name__ == "__main__":
    TARGET.write_text(grafana_rules(), encoding="utf-8", newline="\n")
