from datetime import timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from plantrank.config.clock import Clock
from plantrank.table.build import build_table, lead_time, table_from_samples
from plantrank.table.frames import table_from_frame
from plantrank.table.joining import join_tables
from plantrank.table.prepare import prepare
from plantrank.table.timelines import SourceSamples
from plantrank_connectors.files.reader import read_files
from tests.support.faults import WINDOW, daily, raised, table_of_record
from tests.support.needs import data_file
from tests.support.tables import after_deadband, samples_of, spec_of


def read(name, target, zone="UTC", interval=None):
    data = read_files([data_file(name)], ZoneInfo(zone))
    if data.samples is None:
        return table_from_frame(data.rows, target)
    return table_from_samples(data.samples, data.tags, target, Clock(ZoneInfo(zone)), interval)


def faults_of(table):
    found = prepare(table)
    assert found.table.running.all()
    return [(fault, table.frame.index[fault.rows.start]) for fault in found.faults]


@pytest.fixture(scope="module")
def steel():
    return read("steel/Steel_industry_data.csv", "Usage_kWh", "Asia/Seoul")


def test_steel_is_a_perfect_grid_with_no_stop_and_no_fault(steel):
    written = pd.read_csv(data_file("steel/Steel_industry_data.csv"))
    assert steel.frame.to_numpy().tolist() == written.drop(columns="date").to_numpy().tolist()
    clock = Clock(ZoneInfo("Asia/Seoul"))
    assert len(steel.between(clock.utc("2018-06-03"), clock.utc("2018-07-01")).frame) == 2688
    assert faults_of(steel) == []


@pytest.mark.parametrize("of_span", [True, False])
def test_steel_loses_no_rows_to_a_deadband_of_one_percent(steel, of_span):
    kept = {}
    for name, column in steel.frame.items():
        span = np.ptp(column) if column.dtype == float else 0
        kept[name] = after_deadband(column, lambda last, span=span: (span if of_span else abs(last)) / 100)
    spec, parts = spec_of(kept, "15min", target="Usage_kWh"), []
    bounds = steel.frame.index[:: 28 * 96]
    for start, end in pairwise(bounds):
        seen = {
            name: s.iloc[max(s.index.searchsorted(start - lead_time(spec)) - 1, 0) :]
            for name, s in kept.items()
        }
        source = SourceSamples(samples_of({name: s.loc[:end] for name, s in seen.items()}), {}, "start")
        parts.append(build_table([source], spec, start, end))
    table = join_tables(parts)
    found = prepare(table)
    assert found.table.frame.notna().all(axis=None)
    assert found.table.running.mean() > 0.995


@pytest.mark.parametrize("minutes", [5, 15, 60])
def test_each_long_analyser_outage_is_flagged_within_a_day(minutes):
    table = read("wastewater/201301.txt", "NH4_efflPST", interval=timedelta(minutes=minutes))
    for began in pd.to_datetime(["2013-01-19 03:05", "2013-01-22 01:30", "2013-01-24 12:10"], utc=True):
        faults = faults_of(table.between(table.frame.index[0], began + timedelta(days=1)))
        assert sum(fault.ongoing and abs(start - began) < timedelta(hours=2) for fault, start in faults) >= 7


@pytest.mark.parametrize(("target", "window"), [("NH4_efflPST", 3), ("NH4_efflPST", 28), ("TSS_line3", 3)])
def test_the_analyser_outages_are_findings_whether_or_not_those_tags_matter(target, window):
    table = read("wastewater/201301.txt", target, interval=timedelta(hours=1))
    found = raised(table, timedelta(days=window), first=pd.Timestamp("2013-01-18", tz="UTC"), matters=())
    days = {finding.began.day for finding in found if len(finding.tags) >= 7}
    assert days >= ({19, 22, 24} if window == 3 else {19, 24})


def test_wind_has_only_its_gaps():
    faults = faults_of(read("wind/T1.csv", "LV ActivePower (kW)"))
    assert {fault.problem for fault, _ in faults} == {"vanished"}
    assert {f"{start:%m-%d}" for _, start in faults} >= {"01-26", "09-28", "11-10"}


def part_of(name, start, end):
    return table_of_record(name).between(*pd.to_datetime([start, end], utc=True))


@pytest.mark.parametrize("history", [112, 35])
def test_the_dead_pyranometer_is_named_once_and_masked_throughout(history):
    tag, table = "Solar_Hor_irradiation (SS175.3)", part_of("solar", "2020-07-01", "2020-12-05")
    died, revived = pd.to_datetime(["2020-10-05 08:00", "2020-11-26 00:00"], utc=True)
    states = []
    for end, found, findings in daily(table, first=died.floor("D"), history=timedelta(days=history)):
        assert found.table.frame[tag][found.table.running][max(died, end - WINDOW) : revived].count() == 0
        states += [(finding.state, *finding.tags, finding.fault.value) for finding in findings]
    assert (states[0], states[-1][0]) == (("new", tag, 578.96), "resolved")
    assert {state for state, *_ in states[1:-1]} == {"open"}


def test_the_transformers_flat_31sts_are_all_masked_and_alert_once():
    table = part_of("transformer", "2016-07-01", "2017-02-05")
    frame = prepare(table).table.frame
    assert frame[frame.index.day == 31].isna().all(axis=None)
    assert [f"{finding.began:%m-%d}" for finding in raised(table)] == ["07-31"]


def test_flotations_kpi_stands_still_for_73_hours():
    found = raised(part_of("flotation", "2017-06-20", "2017-08-06"), matters=())
    assert [finding.headline for finding in found] == ["% Silica Concentrate froze at 2.08."]


def test_the_water_networks_pumps_are_switched_off_and_never_faulty():
    assert prepare(table_of_record("water")).faults == ()
    found = prepare(table_of_record("water_attacked"))
    assert (found.faults, "F_PU7" in [one.tag for one in found.switched_off]) == ((), True)


def test_a_table_that_begins_just_before_a_gap_does_not_take_calms_for_freezes():
    table = read("wind/T1.csv", "LV ActivePower (kW)")
    spring = table.between(pd.Timestamp("2018-01-24", tz="UTC"), pd.Timestamp("2018-05-16", tz="UTC"))
    assert [start for _, start in faults_of(spring) if start.month > 2] == []


def test_the_turbines_nox_analyser_repeats_one_value_for_102_hours():
    faults = faults_of(read("gas_turbine/gt_2011.csv", "NOX"))
    assert [(fault.tag, fault.rows) for fault, _ in faults] == [("NOX", slice(1336, 1438))]


def test_the_controls_have_no_fault():
    assert faults_of(read("power_plant/Folds5x2_pp.xlsx", "PE")) == []
    eastman = pd.DataFrame(np.loadtxt(data_file("tennessee_eastman/d00_te.dat")))
    assert faults_of(table_from_frame(eastman, "34")) == []
    eastman.index = pd.date_range("2020", periods=len(eastman), freq="3min")
    assert faults_of(table_from_frame(eastman, "34")) == []
