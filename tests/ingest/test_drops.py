import os
from datetime import timedelta
from itertools import count

import pandas as pd
import pytest
import sqlalchemy as sa

from plantrank.ingest.plant_data import PlantData
from plantrank_connectors.database_urls import database_url
from plantrank_connectors.errors import SourceError
from tests.support.memory_source import assert_same_table, config_for, day, hourly
from tests.support.needs import data_file

HOUR = timedelta(hours=1)
ROWS = hourly("yba", 0, 12).pivot(index="time", columns="tag", values="value")[["b", "y", "a"]]
_arrivals = count(1_600_000_000)


def drop(folder, name, content):
    """Each file is later than the one before, and long finished."""
    path = folder / "drops" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else content.tz_localize(None).to_csv())
    os.utime(path, (next(_arrivals),) * 2)
    return path


def days(first, last):
    return ROWS[day(first) : day(last) - HOUR].copy()


def synced(folder, **source):
    data = PlantData(config_for(folder, {"f": {"type": "files", "path": "drops/*.csv", **source}}))
    data.sync("k", day(0), day(12))
    return data


def assert_holds(data, expected):
    table = data.table("k", day(-1), day(12))
    frame = table.frame[table.sample_counts["y"] > 0]
    assert list(frame.index) == list(expected.index)
    assert frame.to_numpy() == pytest.approx(expected[["y", "a", "b"]].to_numpy())
    assert table.sample_counts.max(axis=None) == 1


def test_history_survives_deleted_drops_and_pruning(tmp_path):
    for number in range(0, 12, 4):
        path = drop(tmp_path, f"{number}.csv", days(number, number + 4))
        synced(tmp_path)
        path.unlink()
    synced(tmp_path).prune(day(400))
    assert_holds(synced(tmp_path), ROWS)
    assert synced(tmp_path).extent("k") == (day(0), day(12) - HOUR)


def test_repeats_count_once_and_change_nothing(tmp_path):
    drop(tmp_path, "1.csv", days(0, 8))
    drop(tmp_path, "2.csv", days(5, 12))
    revision = synced(tmp_path).revision()
    drop(tmp_path, "copy.csv", days(0, 8))
    assert_holds(synced(tmp_path), ROWS)
    assert synced(tmp_path).revision() == revision


def test_a_corrected_file_wins_and_its_removed_rows_go(tmp_path):
    drop(tmp_path, "all.csv", ROWS)
    revision = synced(tmp_path).revision()
    corrected = ROWS.drop(day(3))
    corrected.loc[day(5), "a"] = 99
    drop(tmp_path, "all.csv", corrected)
    data = synced(tmp_path)
    assert_holds(data, corrected)
    assert data.changed_since("k", revision) == day(3)


def test_a_correction_leaves_other_files_samples(tmp_path):
    drop(tmp_path, "lab.csv", ROWS[["b"]])
    drop(tmp_path, "meters.csv", ROWS[["y", "a"]] + 1)
    synced(tmp_path)
    drop(tmp_path, "meters.csv", ROWS[["y", "a"]])
    assert_holds(synced(tmp_path), ROWS)


def test_a_corrected_time_zone_moves_what_can_be_read_again_and_loses_nothing(tmp_path):
    for first in (0, 6):
        drop(tmp_path, "latest.csv", days(first, first + 4))
        synced(tmp_path)
    moved = days(6, 10).shift(freq=-9 * HOUR)
    assert_holds(synced(tmp_path, timezone="Asia/Seoul"), pd.concat([days(0, 4), moved]))


def long_export(rows, *old_samples):
    samples = pd.concat([*old_samples, rows.stack()]).rename("value").reset_index()
    return samples.assign(time=samples["time"].dt.tz_localize(None)).to_csv(index=False)


@pytest.mark.parametrize("n_days", [1, 3])
@pytest.mark.parametrize("old_tag", ["setpoint", "y"])
def test_an_overwritten_export_that_carries_an_old_sample_loses_nothing(tmp_path, n_days, old_tag):
    old = ROWS[:1][["y"]].rename(columns={"y": old_tag}).stack()
    for last in range(1, 13):
        drop(tmp_path, "latest.csv", long_export(days(max(last - n_days, 0), last), old))
        synced(tmp_path)
    for source in ({}, {"decimal": "."}):  # a changed setting has the file read again
        frame = synced(tmp_path, **source).table("k", day(0), day(12)).frame
        assert frame[list(ROWS)].to_numpy() == pytest.approx(ROWS.to_numpy())


def test_a_setting_that_changes_along_with_the_file_loses_nothing(tmp_path):
    drop(tmp_path, "latest.csv", days(0, 6))
    synced(tmp_path)
    drop(tmp_path, "latest.csv", days(6, 12))
    assert_holds(synced(tmp_path, decimal="."), ROWS)


def test_late_rows_between_those_of_the_last_version_remove_none(tmp_path):
    for first in (0, 1):
        drop(tmp_path, "latest.csv", ROWS[first::2])
        synced(tmp_path)
    assert_holds(synced(tmp_path), ROWS)


def test_days_that_are_taken_out_of_a_growing_file_go(tmp_path):
    drop(tmp_path, "all.csv", days(0, 11))
    synced(tmp_path)
    corrected = pd.concat([days(0, 1), days(9, 12)])
    drop(tmp_path, "all.csv", corrected)
    assert_holds(synced(tmp_path), corrected)


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_a_repeated_hour_that_a_database_sorts_is_left_out_with_a_note(tmp_path, layout):
    times = pd.date_range("2024-10-26 20:00", periods=70, freq="7min", tz="UTC")
    rows = pd.DataFrame({"time": times.tz_convert("Europe/Berlin").tz_localize(None), "y": range(70)})
    engine = sa.create_engine(url := f"sqlite:///{tmp_path / 'plant.db'}", poolclass=sa.NullPool)
    rows.sort_values("time").assign(a="y").to_sql("history", engine, index=False)
    source = {"type": "sql", "url": url, "table": "history", "time_column": "time"}
    source |= {"tag_column": "a", "value_column": "y"} if layout == "long" else {}
    kpis = {"k": {"target": "y", "interval": "1min"}}
    data = PlantData(config_for(tmp_path, {"db": source}, kpis, timezone="Europe/Berlin"))
    span = times[0].to_pydatetime(), times[-1].to_pydatetime()
    data.sync("k", *span)
    table = data.table("k", *span)
    sampled = table.frame["y"][table.sample_counts["y"] > 0].dropna()
    assert list(sampled.index) == list(times[sampled.astype(int)]) and len(sampled) == 69 - 17
    assert "clocks go back" in table.tags["y"].notes[0]


def test_a_broken_file_is_a_note_until_it_is_gone(tmp_path):
    drop(tmp_path, "good.csv", ROWS)
    broken = drop(tmp_path, "broken.csv", "a,b\n1,2\n3,4\n")
    for _ in range(2):
        (note,) = synced(tmp_path).table("k", day(0), day(12)).notes
        assert "broken.csv" in note
    broken.unlink()
    assert synced(tmp_path).table("k", day(0), day(12)).notes == ()


def test_with_only_broken_files_their_problem_is_the_error(tmp_path):
    drop(tmp_path, "broken.csv", "a,b\n1,2\n3,4\n")
    with pytest.raises(SourceError, match=r"broken\.csv"):
        synced(tmp_path)


def test_a_row_dated_in_the_future_hides_no_lag(tmp_path):
    drop(tmp_path, "good.csv", ROWS)
    drop(tmp_path, "mistyped.csv", days(0, 1).shift(freq=timedelta(days=25_000)))
    assert synced(tmp_path).extent("k") == (day(0), day(12) - HOUR)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(SourceError, match="no file matches"):
        synced(tmp_path)


def test_postgresql_gives_the_same_table_as_a_drop_folder(tmp_path, postgresql_url):
    drop(tmp_path, "all.csv", ROWS)
    engine = sa.create_engine(database_url(postgresql_url, None, tmp_path))
    ROWS.stack().rename("val").reset_index().sample(frac=1, random_state=0).to_sql(
        "history", engine, index=False
    )
    engine.dispose()
    columns = {"time_column": "time", "tag_column": "tag", "value_column": "val"}
    source = {"type": "sql", "url": postgresql_url, "table": "history", **columns}
    data = PlantData(config_for(tmp_path, {"db": source}, state_dir="other"))
    data.sync("k", day(0), day(12))
    assert_same_table(data.table("k", day(0), day(12)), synced(tmp_path).table("k", day(0), day(12)))
    assert data.extent("k") == synced(tmp_path).extent("k")


def test_steel_is_the_same_perfect_grid_as_one_file_and_as_daily_drops(tmp_path):
    steel = data_file("steel/Steel_industry_data.csv")
    header, *lines = steel.read_text(encoding="utf-8-sig").splitlines()
    for number in range(365):
        drop(tmp_path, f"{number}.csv", "\n".join([header, *lines[96 * number : 96 * number + 96], ""]))
    tables = []
    for name, path in (("whole", str(steel)), ("daily", "drops/*.csv")):
        kpis = {"k": {"target": "Usage_kWh", "interval": "15min"}}
        sources = {"f": {"type": "files", "path": path, "stamp": "end"}}
        config = config_for(tmp_path, sources, kpis, timezone="Asia/Seoul", state_dir=name)
        data, year = PlantData(config), [config.clock.utc(time) for time in ("2018-01-01", "2019-01-01")]
        data.sync("k", *year)
        tables.append(data.table("k", *year))
    assert_same_table(*tables)
    assert tables[0].frame.shape == (35_040, 10) and tables[0].frame.notna().all(axis=None)
    assert (tables[0].sample_counts == 1).all(axis=None)
    assert tables[0].frame["Usage_kWh"].tolist() == pytest.approx(
        [float(line.split(",")[1]) for line in lines]
    )
