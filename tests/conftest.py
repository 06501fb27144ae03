from dataclasses import dataclass
from datetime import UTC, datetime

import pytest
import time_machine
from hypothesis import HealthCheck, settings

from plantrank.cli.app import main

pytest_plugins = [
    "tests.support.databases",
    "tests.support.influxdb",
    "tests.support.kerberos",
    "tests.support.mail",
    "tests.support.oauth",
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=5000)
settings.load_profile("seeded")


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def clock():
    """The wall clock, standing still until the test moves it."""
    with time_machine.travel(datetime(2024, 1, 1, tzinfo=UTC), tick=False) as traveller:
        yield traveller


@pytest.fixture
def cli(capsys):
    """Run `plantrank ARGUMENTS...` in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code, *capsys.readouterr())

    return run
