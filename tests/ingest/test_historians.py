from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
import time_machine

import plantrank.ingest.historian
from plantrank.errors import DataError, UsageError
from plantrank.ingest.plant_data import PlantData
from plantrank_connectors.errors import SourceUnavailableError, TagError
from tests.support.memory_source import (
    MemoryHistorian,
    MemorySettings,
    assert_same_table,
    config_for,
    day,
    hourly,
)

HOUR = timedelta(hours=1)


@pytest.fixture
def historian():
    return MemoryHistorian(hourly("yab", 0, 40))


@pytest.fixture
def config(tmp_path, historian):
    return config_for(tmp_path, {"h": historian})


def synced(config, first, last, kpi="k", **options):
    data = PlantData(config)
    data.sync(kpi, day(first), day(last), **options)
    return data


def test_a_refused_tag_stops_no_other_and_is_made_up_for_later(config, historian):
    synced(config, 3, 20)
    historian.refused = {"a"}
    data = synced(config, 3, 30)
    table, revision = data.table("k", day(3), day(30)), data.revision()
    assert table.frame.count().to_dict() == {"y": 27 * 24, "a": 17 * 24, "b": 27 * 24}
    assert table.notes == ("tag 'a': access denied",)
    historian.refused = set()
    data = synced(config, 3, 30)
    assert data.table("k", day(3), day(30)).frame.notna().all().all()
    assert data.changed_since("k", revision) == day(20)


def test_a_refused_target_fails_the_kpi(config, historian):
    historian.refused = {"y"}
    with pytest.raises(TagError, match="'y': access denied"):
        synced(config, 3, 30)


def test_the_table_holds_the_sources_values(config, historian):
    data = synced(config, 3, 30)
    frame = data.table("k", day(3), day(30)).frame
    expected = historian.rows.pivot(index="time", columns="tag", values="value")[day(3) : day(30) - HOUR]
    assert list(frame.columns) == ["y", "a", "b"]
    assert list(frame.index) == list(expected.index)
    assert frame.to_numpy() == pytest.approx(expected[["y", "a", "b"]].to_numpy())
    assert data.extent("k") == (day(0), day(40) - HOUR)


def test_the_next_run_pulls_only_the_new_day_and_the_overlap(config, historian):
    synced(config, 3, 30)
    historian.reads.clear()
    synced(config, 4, 31)
    assert (historian.reads[0][1], historian.reads[-1][2]) == (day(29), day(31))


def test_kpis_that_share_tags_pull_them_once(tmp_path, historian):
    config = config_for(tmp_path, {"h": historian}, {"k": {"tags": ["a"]}, "other": {"tags": ["a", "b"]}})
    for last in (30, 31, 45):  # the last is past the source's end
        data = PlantData(config)
        data.sync("k", day(3), day(last))
        historian.reads.clear()
        data.sync("other", day(3), day(last))
        assert {tags for tags, _, _ in historian.reads} == {("b",)}


def test_identical_samples_do_not_move_the_revision(config):
    revision = synced(config, 3, 30).revision()
    again = synced(config, 3, 30, refresh=True)
    assert again.revision() == revision > 0
    assert again.changed_since("k", revision) is None


def test_two_rows_at_one_time_give_one_steady_answer(config, historian):
    historian.add(hourly("a", 29, 30, seed=1))
    revisions = {synced(config, 20, 30).revision() for _ in range(4)}
    assert len(revisions) == 1
    assert PlantData(config).table("k", day(20), day(30)).sample_counts["a"].max() == 1


def test_new_and_late_samples_are_told_by_their_time(config, historian):
    first = synced(config, 3, 30).revision()
    second = synced(config, 3, 31).revision()
    assert PlantData(config).changed_since("k", first) == day(30)
    historian.set("a", day(30) + 5 * HOUR, 99.0)
    data = synced(config, 3, 32)
    assert data.changed_since("k", second) == day(30) + 5 * HOUR
    assert data.changed_since("k", first) == day(30)
    assert data.table("k", day(3), day(32)).frame["a"][day(30) + 5 * HOUR] == 99


def test_a_change_concerns_only_the_kpis_that_use_the_tag(tmp_path, historian):
    config = config_for(tmp_path, {"h": historian}, {"k": {}, "other": {"tags": ["a"]}})
    revision = synced(config, 3, 30).revision()
    historian.set("b", day(10), 99.0)
    data = synced(config, 3, 30, refresh=True)
    assert (data.changed_since("k", revision), data.changed_since("other", revision)) == (day(10), None)


def test_earlier_history_is_no_change_to_later_windows(config):
    revision = synced(config, 30, 35).revision()
    assert synced(config, 0, 35).changed_since("k", revision) is None


def test_refresh_finds_old_corrections_and_deletions(config, historian):
    synced(config, 3, 30).table("k", day(3), day(30))
    historian.set("a", day(10), 99.0)
    historian.rows = historian.rows[historian.rows.time != day(5)]
    revision = synced(config, 3, 30).revision()
    assert PlantData(config).table("k", day(3), day(30)).frame["a"][day(10)] != 99
    data = synced(config, 3, 30, refresh=True)
    frame = data.table("k", day(3), day(30)).frame
    assert frame["a"][day(10)] == 99 and frame.loc[day(5)].isna().all()
    assert data.changed_since("k", revision) == day(5)


def test_a_lagging_source_is_asked_again(tmp_path):
    historian = MemoryHistorian(hourly("ya", 0, 20))
    data = PlantData(config_for(tmp_path, {"h": MemorySettings(historian=historian, overlap="0s")}))
    data.sync("k", day(3), day(30))
    assert data.extent("k")[1] == day(20) - HOUR
    historian.add(hourly("ya", 20, 30))
    data.sync("k", day(3), day(30))
    assert data.table("k", day(3), day(30)).frame.notna().all(axis=None)


def test_a_sample_dated_in_the_future_hides_no_lag(tmp_path):
    historian = MemoryHistorian(pd.concat([hourly("ya", 0, 20), hourly("a", 500, 501)]))
    config = config_for(tmp_path, {"h": historian})
    with time_machine.travel(day(25)):
        assert synced(config, 3, 30).extent("k")[1] == day(20) - HOUR
        assert max(end for _, _, end in historian.reads) < day(25) + HOUR
    historian.add(hourly("ya", 20, 30))
    assert synced(config, 3, 30).table("k", day(3), day(30)).frame.notna().all(axis=None)


def test_a_partial_pull_is_not_analysed_and_is_resumed(tmp_path, config, historian):
    historian.fails_from = day(35)
    with pytest.raises(SourceUnavailableError):
        synced(config, 3, 39)
    with pytest.raises(DataError, match="has not been pulled from source h"):
        PlantData(config).table("k", day(3), day(39))
    historian.fails_from, done = None, historian.reads[-1][2]
    historian.reads.clear()
    resumed = synced(config, 3, 39).table("k", day(3), day(39))
    assert historian.reads[0][1] == done - timedelta(days=1)
    undisturbed = synced(config_for(tmp_path / "other", {"h": historian}), 3, 39)
    assert_same_table(resumed, undisturbed.table("k", day(3), day(39)))


def test_dense_samples_are_pulled_a_few_tags_at_a_time(config, historian, monkeypatch):
    monkeypatch.setattr(plantrank.ingest.historian, "PIECE_SAMPLES", 200)
    frame = synced(config, 3, 30).table("k", day(3), day(30)).frame
    assert max(len(tags) * (end - start) / HOUR for tags, start, end in historian.reads) <= 200
    assert frame.notna().all(axis=None)


def test_a_setpoint_from_long_before_the_span_holds(tmp_path, historian):
    historian.add(hourly(["setpoint"], -400, -399).head(1).assign(value=7.0))
    config = config_for(tmp_path, {"h": historian})
    assert (synced(config, 20, 30).table("k", day(20), day(30)).frame["setpoint"] == 7).all()


def test_a_tag_that_leaves_the_list_stays_a_column(config, historian):
    synced(config, 3, 30)
    historian.rows = historian.rows[historian.rows.tag != "b"]
    column = synced(config, 3, 35).table("k", day(3), day(35)).frame["b"]
    assert column[: day(28)].notna().all() and column[day(30) :].isna().all()


class TestASourceThatIsDown:
    @pytest.fixture
    def lab(self):
        return MemoryHistorian(hourly("cd", 0, 40))

    @pytest.fixture
    def config(self, tmp_path, historian, lab):
        kpis = {"k": {}, "named": {"tags": ["a"]}, "own": {"tags": ["h:*"]}, "lab": {"tags": ["c"]}}
        return config_for(tmp_path, {"h": historian, "lab": lab}, kpis)

    @pytest.mark.parametrize("seen_before", [False, True])
    def test_stops_only_the_kpis_that_need_it(self, config, lab, seen_before):
        if seen_before:
            synced(config, 20, 29)
        lab.down, lab.calls, data = True, 0, PlantData(config)
        for kpi in ("k", "lab"):
            with pytest.raises(SourceUnavailableError):
                data.sync(kpi, day(20), day(30))
        for kpi, columns in (("named", ["y", "a"]), ("own", ["y", "a", "b"])):
            data.sync(kpi, day(20), day(30))
            assert list(data.table(kpi, day(20), day(30)).frame) == columns
        assert lab.calls == 1

    def test_is_tried_again_when_the_kpi_is(self, config, lab):
        lab.down, data = True, PlantData(config)
        with pytest.raises(SourceUnavailableError):
            data.sync("k", day(20), day(30))
        lab.down = False
        data.sync("k", day(20), day(30))
        assert list(data.table("k", day(20), day(30)).frame) == ["y", "a", "b", "c", "d"]


def test_too_many_tags_are_refused_before_the_pull(tmp_path):
    historian = MemoryHistorian(hourly(["y", *map(str, range(1000))], 0, 0.1))
    with pytest.raises(UsageError, match="1,001 tags"):
        synced(config_for(tmp_path, {"h": historian}), 0, 1)
    assert not historian.reads


def test_changed_settings_pull_again(tmp_path, config, historian):
    synced(config, 3, 30)
    historian.set("a", day(10), 99.0)
    changed = config_for(tmp_path, {"h": MemorySettings(historian=historian, timezone="Asia/Seoul")})
    assert synced(changed, 3, 30).table("k", day(3), day(30)).frame["a"][day(10)] == 99


class TestPruning:
    @pytest.fixture
    def historian(self):
        return MemoryHistorian(pd.concat([hourly("ya", 0, 60), hourly("s", 0, 1).head(1)]))

    def files(self, config):
        return len(list((config.state_path / "cache" / "samples").glob("*.parquet")))

    def test_keeps_what_later_tables_need_and_the_rest_comes_back(self, config):
        data = synced(config, 0, 60)
        whole, late, files = (
            data.table("k", day(0), day(60)),
            data.table("k", day(45), day(60)),
            self.files(config),
        )
        revision = data.revision()
        data.prune(day(45))
        assert self.files(config) < files
        assert_same_table(PlantData(config).table("k", day(45), day(60)), late)
        data = synced(config, 0, 60)
        assert_same_table(data.table("k", day(0), day(60)), whole)
        assert data.changed_since("k", revision) is None

    def test_spares_a_historian_that_discards_its_history(self, config, historian):
        whole = synced(config, 0, 60).table("k", day(0), day(60))
        historian.rows = historian.rows[historian.rows.time >= day(20)]
        synced(config, 50, 60).prune(day(45))
        assert_same_table(synced(config, 0, 60).table("k", day(0), day(60)), whole)


def test_a_window_after_the_last_sample_is_empty(config):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    data = PlantData(config)
    data.sync("k", start, start + 48 * HOUR)
    assert data.table("k", start, start + 48 * HOUR).frame["y"].isna().all()


def test_a_reader_follows_another_process_that_replaces_its_files(config, historian):
    reader = synced(config, 3, 30)
    historian.set("a", day(10), 99.0)
    synced(config, 3, 30, refresh=True)
    assert reader.table("k", day(3), day(30)).frame["a"][day(10)] == 99


def test_reaching_further_back_in_one_run_does_not_repeat_the_overlap(config, historian):
    data = synced(config, 30, 35)
    historian.reads.clear()
    data.sync("k", day(20), day(35))
    assert max(end for _, _, end in historian.reads) == day(21)
