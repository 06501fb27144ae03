"""Gaps in a historian's samples are asked for again, and little else is."""

import pandas as pd
import pytest

from plantrank.ingest.plant_data import PlantData
from tests.support.memory_source import MemoryHistorian, config_for, day


def asked_again(tmp_path, times, today=21):
    rows = pd.DataFrame({"tag": "y", "time": times, "value": 1.0, "text": None, "good": True})
    historian = MemoryHistorian(rows)
    config = config_for(tmp_path, {"h": historian}, {"k": {"window": "14d"}})
    for _ in range(2):
        historian.reads.clear()
        PlantData(config).sync("k", day(0), day(today))
    return [(start, end) for _, start, end in historian.reads if start < day(today - 2)]


MINUTES = pd.date_range(day(0), day(40), freq="1min", unit="us")


def test_only_the_day_of_a_gap_is_asked_for_and_only_while_it_is_in_the_window(tmp_path):
    times = MINUTES[(day(10.25) > MINUTES) | (day(10.5) <= MINUTES)]
    assert asked_again(tmp_path, times) == [(day(10), day(11))]
    assert asked_again(tmp_path, times, today=25) == []


@pytest.mark.parametrize("times", [MINUTES, MINUTES[(MINUTES.hour >= 6) & (MINUTES.hour < 22)]])
def test_a_steady_tag_and_one_that_rests_every_night_are_not_asked_again(tmp_path, times):
    assert asked_again(tmp_path, times) == []


def test_a_seldom_sampled_tag_is_asked_for_its_whole_window(tmp_path):
    assert asked_again(tmp_path, MINUTES[:: 8 * 60])[0][0] == day(7)
