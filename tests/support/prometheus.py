"""A real Prometheus on loopback, with the shipped config and rules, and the queries that are shipped."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import yaml

from tests.support.needs import ROOT, free_port, program

DEPLOY = ROOT / "deploy"


def read_yaml(path):
    return yaml.safe_load((DEPLOY / path).read_text(encoding="utf-8"))


def rules_in(path):
    return [rule for group in read_yaml(path)["groups"] for rule in group["rules"]]


def dashboard():
    return json.loads((DEPLOY / "grafana/dashboards/plantrank.json").read_text(encoding="utf-8"))


class Prometheus:
    def __init__(self, port):
        self._url = f"http://127.0.0.1:{port}/api/v1"

    def get(self, path, **parameters):
        answer = httpx.get(f"{self._url}/{path}", params=parameters, timeout=60, trust_env=False)
        return answer.raise_for_status().json()["data"]

    def query(self, expression):
        return self.get("query", query=expression)["result"]

    def query_range(self, expression):
        now = time.time()
        return self.get("query_range", query=expression, start=now - 600, end=now, step=1)["result"]

    def wait_for(self, expression, seconds=300):
        give_up = time.monotonic() + seconds
        while time.monotonic() < give_up:
            with suppress(httpx.HTTPError):  # it is still starting
                if found := self.query(expression):
                    return found
            time.sleep(0.5)
        raise TimeoutError(f"no data for {expression}")


@contextmanager
def running_prometheus(folder, target):
    """Only the target's port and the intervals differ from what is shipped."""
    shutil.copytree(DEPLOY / "prometheus", folder)
    config = read_yaml("prometheus/prometheus.yml")
    config["global"] = dict.fromkeys(config["global"], "1s")
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    (folder / "targets.yml").write_text(yaml.safe_dump([{"targets": [target]}]))
    port = free_port()
    command = [program("prometheus"), f"--web.listen-address=127.0.0.1:{port}", "--log.level=warn"]
    command += [f"--config.file={folder / 'prometheus.yml'}", f"--storage.tsdb.path={folder / 'data'}"]
    with subprocess.Popen(command) as process:
        try:
            yield Prometheus(port)
        finally:
            process.terminate()
