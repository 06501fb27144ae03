"""The quick form of the fault run: every kind of fault, and a kill aimed at each stage of the work."""

import subprocess
import sys

from tests.support.namespaces import with_own_mounts
from tests.support.needs import ROOT


def test_kills_and_faults_change_no_result_and_lose_no_mail(postgresql_server):
    """The run starts a server of its own. The fixture skips the test where there is none to start."""
    options = ["--own-mounts", "--kills=19", "--disk-steps=4", "--workers-every=1000"]
    command = with_own_mounts([sys.executable, "-m", "tests.benchmarks.fault_run", *options])
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert {"kills: 19", "faults: 0"} <= set(finished.stdout.splitlines())
