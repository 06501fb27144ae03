from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantrank.config.clock import Clock
from plantrank.config.plant import load_config
from plantrank.errors import UsageError
from plantrank_connectors.durations import format_duration, parse_duration

SMALLEST = """
[sources.meters]
type = "files"
path = "drops/*.csv"

[kpis.energy]
target = "Usage_kWh"
"""
BERLIN = Clock(ZoneInfo("Europe/Berlin"))


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "plant.toml").write_text(text, encoding)
        return load_config(tmp_path / "plant.toml")

    return write_and_load


def test_defaults(load, tmp_path):
    config = load(SMALLEST)
    kpi = config.kpis["energy"]
    assert (kpi.tags, kpi.measures, kpi.schedule, kpi.fusion) == (
        ("*",),
        ("asvim", "fused"),
        "0 6 * * *",
        "weighted",
    )
    assert kpi.step == timedelta(days=1)
    assert config.state_path == tmp_path / "state"


def test_a_byte_order_mark_and_a_lone_name_for_a_list_are_fine(load):
    assert load(SMALLEST + 'exclude = "CO2"', "utf-8-sig").kpis["energy"].exclude == ("CO2",)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (SMALLEST + 'windw = "7d"', ["kpis.energy", "'windw'", "'window'"]),
        (
            SMALLEST + 'measures = ["asvm"]',
            ["kpis.energy.measures", "'asvm'", "nearest valid value is 'asvim'"],
        ),
        (SMALLEST + 'interval = "15m"', ["kpis.energy.interval", "15min"]),
        (SMALLEST + "interval = 15", ["kpis.energy.interval", "not a duration"]),
        (SMALLEST + 'window = "0d"', ["kpis.energy.window", "longer than zero"]),
        (SMALLEST + 'interval = "1s"', ["kpis.energy", "2,419,200 rows"]),
        (SMALLEST + "baseline = { from = 2018-06-01, to = 2018-01-01 }", ["kpis.energy.baseline", "before"]),
        (SMALLEST + 'groups = { a = ["x"], b = ["x"] }', ["kpis.energy.groups", "'x'", "'a'", "'b'"]),
        (SMALLEST + 'measures = ["asvim"]\ndrift_on = "fused"', ["drift_on", "among the measures"]),
        (SMALLEST.replace("path", "pth"), ["sources.meters", "'pth'", "'path'"]),
        (SMALLEST.replace('"files"', '"file"'), ["sources.meters", "'files'"]),
        (SMALLEST.replace('target = "Usage_kWh"', ""), ["kpis.energy.target", "is required"]),
        ('timezone = "Asia/Seol"' + SMALLEST, ["timezone", "'Asia/Seoul'"]),
        (SMALLEST.replace("drops/*.csv", r"C:\Users\drops"), ["line 4", "single quotes"]),
    ],
)
def test_a_wrong_config_names_the_key_and_the_fix(load, text, said):
    with pytest.raises(UsageError) as refusal:
        load(text)
    assert "plant.toml" in str(refusal.value)
    assert [part for part in said if part not in str(refusal.value)] == []


def test_a_missing_config_is_a_wrong_call(cli, tmp_path):
    finished = cli("run", "-c", tmp_path / "none.toml")
    assert finished.status == 2
    assert "none.toml" in finished.err


@given(st.integers(1, 10**8))
def test_a_duration_reads_back_as_written(seconds):
    assert parse_duration(format_duration(timedelta(seconds=seconds))) == timedelta(seconds=seconds)


def test_days_follow_the_wall_clock_and_hours_do_not():
    after_the_short_day = BERLIN.utc("2026-03-30")
    assert after_the_short_day - BERLIN.shift(after_the_short_day, parse_duration("1d"), -1) == timedelta(
        hours=23
    )
    assert after_the_short_day - BERLIN.shift(after_the_short_day, parse_duration("24h"), -1) == timedelta(
        hours=24
    )


@given(
    st.integers(0, 72 * 60),
    st.sampled_from([datetime(2026, 3, 28, tzinfo=UTC), datetime(2026, 10, 24, tzinfo=UTC)]),
    st.sampled_from(["15min", "1h", "2h", "150min", "8h", "1d", "7d"]),
)
def test_floor_never_lies_ahead_even_when_the_clocks_change(minutes, first, step):
    time, step = first + timedelta(minutes=minutes), parse_duration(step)
    floored = BERLIN.floor(time, step)
    assert timedelta(0) <= time - floored < step + timedelta(hours=1)
    assert BERLIN.floor(floored, step) == floored
