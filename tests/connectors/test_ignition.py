import pytest

from plantrank_connectors.errors import SourceError
from tests.support.databases import execute
from tests.support.sources import IGNITION_DATA, connect, load, load_ignition, milliseconds, rows_of, utc

ALL = utc(2024, 1, 1), utc(2025, 1, 1)
MONTHLY = [(1, utc(2024, month, 9), float(month), 192) for month in (1, 2, 3)]
FLOW = [(1, "kiln/flow", 1, None)]


@pytest.fixture(params=["postgresql", "mariadb"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


def values(url, span=ALL, **keys):
    return [row[2] for row in rows_of(connect(type="ignition", url=url, **keys).read(["Kiln/Flow"], *span))]


def test_a_tag_keeps_the_history_of_its_retired_ids(url):
    entries = [(1, "kiln/flow", 1, milliseconds(utc(2024, 2, 1))), (2, "Kiln/Flow", 1, None)]
    load_ignition(url, entries, [(1, utc(2024, 1, 5), 0, 192), (2, utc(2024, 4, 5), 7.5, 192)])
    assert [tag.name for tag in connect(type="ignition", url=url).list_tags()] == ["kiln/flow"]
    assert values(url) == [0.0, 7.5]
    assert values(url, (utc(2024, 4, 2), utc(2024, 4, 3))) == [0.0]


def test_tags_are_interpolated_as_ignition_compressed_them(url):
    entries = [(number, name, 1, None) for number, name in enumerate(["analog", "count", "discrete"])]
    load_ignition(url, entries, [(n, utc(2024, 1, 5), value, 192) for n, value in enumerate([1.5, 2, 3.5])])
    execute(url, "UPDATE sqlth_te SET querymode = 0 WHERE tagpath = 'discrete'")
    tags = connect(type="ignition", url=url).list_tags()
    assert [tag.interpolation for tag in tags] == ["linear", "step", "step"]


def test_repeated_and_summary_partitions_double_nothing(url):
    load_ignition(url, FLOW, MONTHLY)
    load(url, "summary", IGNITION_DATA, [(1, None, 99.0, None, None, 192, milliseconds(utc(2024, 2, 2)))])
    copy = "INSERT INTO sqlth_partitions SELECT {}, drvid, start_time, end_time, {} FROM sqlth_partitions"
    execute(url, copy.format("pname", 0), copy.format("'summary'", 60000))
    assert values(url) == [1.0, 2.0, 3.0]


def test_an_unpartitioned_history(url):
    load_ignition(url, FLOW, [])
    load(url, "sqlth_1_data", IGNITION_DATA, [(1, None, 4.0, None, None, 192, milliseconds(utc(2024, 2, 2)))])
    execute(url, "INSERT INTO sqlth_partitions VALUES ('sqlth_1_data', 1, 0, NULL, NULL)")
    assert values(url) == [4.0]


def test_old_partitions_may_be_pruned_but_a_hole_is_an_error(url):
    load_ignition(url, FLOW, MONTHLY)
    execute(url, "DROP TABLE sqlt_data_1_2024_01")
    assert values(url) == [2.0, 3.0]
    execute(url, "UPDATE sqlth_partitions SET pname = 'x; DROP TABLE sqlth_te' WHERE pname LIKE '%03'")
    with pytest.raises(SourceError, match="'x; drop table sqlth_te' is missing"):
        values(url)


def test_one_path_under_several_drivers_is_not_mixed_unasked(url):
    drivers = [(1, "old", "default"), (2, "new", "default"), (3, "new", "edge")]
    rows = [(number, utc(2024, number, 9), float(number), 192) for number in (1, 2, 3)]
    load_ignition(url, [(number, "kiln/flow", number, None) for number in (1, 2, 3)], rows, drivers)
    for keys, message in [
        ({}, "set provider"),
        ({"provider": "default"}, "set gateways"),
        ({"provider": "egde"}, "'edge'"),
    ]:
        with pytest.raises(SourceError, match=message):
            values(url, **keys)
    assert values(url, provider="Edge") == [3.0]
    assert values(url, provider="default", gateways=["old", "new"]) == [1.0, 2.0]


def test_only_192_is_good_unless_told_otherwise(url):
    load_ignition(
        url, FLOW, [(1, utc(2024, 1, day), 1.0, code) for day, code in [(1, 192), (2, 203), (3, 448)]]
    )

    def verdicts(**keys):
        return [
            row[3] for row in rows_of(connect(type="ignition", url=url, **keys).read(["kiln/flow"], *ALL))
        ]

    assert verdicts() == [True, False, False]
    assert verdicts(good_quality=[192, 203]) == [True, True, False]
    with pytest.raises(SourceError, match="rejects every row"):
        verdicts(good_quality=[0])


def test_a_database_that_is_not_ignitions(url):
    with pytest.raises(SourceError, match="'sqlth_drv' is missing"):
        values(url)
