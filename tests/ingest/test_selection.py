from pathlib import Path

import pytest

from plantrank.errors import UsageError
from plantrank.ingest.names import TagNames
from plantrank.ingest.selection import select_tags
from tests.support.memory_source import MemoryHistorian, config_for

ONE = {"h": ["y", "FT1", "FT2", "ft3", "Flow [t/h]", "P*Q", "PxQ", "BA:TEMP"]}
TWO = {"h": ["y", "a", "x"], "lab": ["b", "x"]}


def select(catalogs, settings=None, **kpi):
    sources = {name: MemoryHistorian(None) for name in catalogs}
    config = config_for(Path("plant"), sources, {"k": kpi}, tags=settings or {})
    return select_tags(config, "k", TagNames(catalogs, config.tags))


@pytest.mark.parametrize(
    ("catalogs", "kpi", "columns"),
    [
        (ONE, {}, ["BA:TEMP", "Flow [t/h]", "FT1", "FT2", "ft3", "P*Q", "PxQ"]),
        (ONE, {"tags": ["FT?"]}, ["FT1", "FT2", "ft3"]),
        (ONE, {"tags": ["*[t/h]", "BA:TEMP"]}, ["BA:TEMP", "Flow [t/h]"]),
        (ONE, {"tags": ["P*Q"]}, ["P*Q"]),
        (ONE, {"tags": ["P*"], "exclude": ["P*Q"]}, ["PxQ"]),
        (ONE, {"tags": ["F*", "FT2"], "exclude": ["FT*"]}, ["Flow [t/h]", "FT2"]),
        (ONE, {"tags": ["FT*", "FT2"], "exclude": ["ft2", "y", "Z*"]}, ["FT1", "ft3"]),
        (ONE, {"tags": ["FT*", "FT3"]}, ["FT1", "FT2", "FT3"]),
        (ONE, {"tags": ["FT1"], "groups": {"g": ["FT2", "PxQ"]}}, ["FT1", "FT2", "PxQ"]),
        (TWO, {"exclude": ["x"]}, ["a", "b"]),
        (TWO, {"exclude": ["lab:x"]}, ["a", "b", "x"]),
        (TWO, {"tags": ["h:*"]}, ["a", "x"]),
        (TWO, {"tags": ["h:*", "lab:*"]}, ["a", "b", "h:x", "lab:x"]),
        (TWO, {"tags": ["*", "h:x", "lab:x"]}, ["a", "b", "h:x", "lab:x"]),
    ],
)
def test_columns(catalogs, kpi, columns):
    assert select(catalogs, **kpi).spec.columns == ("y", *columns)


@pytest.mark.parametrize(
    ("catalogs", "kpi", "message"),
    [
        (
            ONE,
            {"target": "Flow t/h"},
            "KPI 'k', target: there is no tag 'Flow t/h'; the nearest is 'Flow [t/h]'",
        ),
        (ONE, {"exclude": ["FT11"]}, "exclude: there is no tag 'FT11'; the nearest is 'FT1'"),
        (ONE, {"tags": ["TT*"]}, "the pattern 'TT*' matches no tag"),
        (ONE, {"running": {"tag": "FT22", "above": 1}}, "running: there is no tag 'FT22'"),
        (ONE, {"groups": {"FT1": ["FT2"]}}, "the group 'FT1' has the name of a tag"),
        (ONE, {"groups": {"g": ["FT2"]}, "exclude": ["FT2"]}, "'FT2' is also excluded"),
        (ONE, {"groups": {"g": ["y"]}}, "'y' is the target"),
        (TWO, {}, "'x' could be any of 'h:x' and 'lab:x'"),
        (TWO, {"tags": ["x"]}, "'x' could be any of"),
        (TWO, {"tags": ["*", "h:x"]}, "'x' could be any of"),
        ({"h": []}, {}, "the sources have no tags"),
    ],
)
def test_refusals(catalogs, kpi, message):
    with pytest.raises(UsageError) as refusal:
        select(catalogs, **kpi)
    assert message in str(refusal.value)


def test_running_tags_and_formula_inputs_are_pulled_without_being_columns():
    formulas = {"ratio": {"formula": "a / `lab:x`"}}
    selection = select(TWO, formulas, tags=["ratio"], running={"tag": "b", "above": 1})
    assert selection.spec.columns == ("y", "ratio")
    assert selection.by_source() == {"h": ["y", "a"], "lab": ["x", "b"]}


def test_a_pattern_leaves_out_formulas_of_the_target_and_of_excluded_tags():
    formulas = {"per_a": {"formula": "y / a"}, "twice_a": {"formula": "2 * a"}, "of_x": {"formula": "x + a"}}
    selection = select({"h": TWO["h"]}, formulas, exclude=["x"])
    assert selection.spec.columns == ("y", "a", "twice_a")


def test_a_formulas_unknown_input_is_named():
    with pytest.raises(UsageError, match="the formula of 'r': there is no tag 'FT11'"):
        select(ONE, {"r": {"formula": "FT11 * 2"}})


def test_settings_follow_a_tag_under_any_spelling():
    selection = select(TWO, {"lab:x": {"max": 5}, "A": {"max": 6}}, exclude=["h:x"])
    assert {name: own.max for name, own in selection.spec.tags.items()} == {"x": 5, "a": 6}


@pytest.mark.parametrize(
    ("tags", "pulled"), [(["y", "old"], {"y", "old", "new"}), (["y", "new"], {"y", "new"})]
)
def test_an_alias_works_before_the_rename_and_after_the_old_tag_is_gone(tags, pulled):
    selection = select({"h": tags}, {"new": {"aliases": ["old"]}})
    assert selection.spec.columns == ("y", "new")
    assert set(selection.by_source()["h"]) == pulled
