"""The `influxdb` connector, against a real server."""

import json

import httpx
import pytest

from plantrank_connectors.errors import SourceError, SourceUnavailableError, TagError
from plantrank_connectors.influxdb import api
from plantrank_connectors.web import WebClient
from tests.support.influxdb import PASSWORD, USERNAME, escaped, line
from tests.support.sources import connect, every, rows_of, utc

DAY = utc(2024, 5, 1), utc(2024, 5, 2)
TIMES = every(1, DAY[0], 120)


def everything(keys):
    """Each tag's values, with None for a bad sample."""
    tags = [tag.name for tag in connect(**keys).list_tags()]
    rows = rows_of(connect(**keys).read(tags, *DAY))
    return {tag: [row[2] if row[3] else None for row in rows if row[0] == tag] for tag in tags}


def test_each_field_that_a_series_has_is_a_tag(influxdb):
    keys = influxdb.new_database(
        [
            line("kiln", TIMES[0], temp=1.5, on=True, mode="Auto\u2028"),
            line("kiln,zone=2", TIMES[0], temp=2.5),
            line("FT101", TIMES[1], value=3),
            line("opc,id=a", TIMES[0], flow=4),
            line("opc,id=b", TIMES[0], last_speed=5),
            "count n=6i 1714521600000000",
        ]
    )
    assert everything(keys) == {
        "FT101": [3],
        "count.n": [6],
        "kiln.2.temp": [2.5],
        "kiln.mode": ["Auto"],
        "kiln.on": [1],
        "kiln.temp": [1.5],
        "opc.a.flow": [4],
        "opc.b.last_speed": [5],
    }
    assert everything(keys | {"measurement": "opc", "tag_keys": []}) == {"flow": [4], "last_speed": [5]}
    assert everything(keys | {"measurement": "FT101"}) == {"value": [3]}


def test_names_stay_names(influxdb):
    name = """a"b'c\\d /.*/; DROP MEASUREMENT x"""
    keys = influxdb.new_database(
        [line(f"{escaped(name)},{escaped(name)}={escaped(name)}", TIMES[0], **{escaped(name): 1})]
    )
    assert list(everything(keys).values()) == [[1]]


def test_a_key_that_does_not_tell_series_apart_can_be_left_out(influxdb):
    keys = influxdb.new_database([line(f"m,host=pc{n},name=FT101", TIMES[n], value=n) for n in (1, 2)])
    assert everything(keys) == {"m.pc1.FT101": [1], "m.pc2.FT101": [2]}
    assert everything(keys | {"measurement": "m", "tag_keys": ["name"]}) == {"FT101": [1, 2]}


def test_two_series_are_never_merged_under_one_name_unasked(influxdb):
    keys = influxdb.new_database([line(f"m,{key}=1", TIMES[0], value=1) for key in ("line", "unit")])
    with pytest.raises(TagError, match="both 'm,line=1 value' and 'm,unit=1 value'"):
        everything(keys)


def test_quality_may_be_a_field_or_a_tag_key(influxdb):
    quality = {"quality_column": "q", "good_quality": ["OK"]}
    fields = [
        line("m", TIMES[0], a=1, q="OK"),
        line("m", TIMES[1], b=2, q="OK"),
        line("m", TIMES[2], q="Bad"),
    ]
    keys = influxdb.new_database(fields) | quality
    assert everything(keys) == {"m.a": [1, None], "m.b": [2, None]}
    assert rows_of(connect(**keys).read(["m.a"], DAY[1], utc(2024, 6, 1))) == [("m.a", TIMES[2], None, False)]
    keys = influxdb.new_database([line("m,q=OK", TIMES[0], a=1), line("m,q=Bad", TIMES[1], a=0)]) | quality
    assert everything(keys) == {"m.a": [1, None]}
    with pytest.raises(SourceError, match=r"rejects every row.*'bad', 'ok'"):
        everything(keys | {"good_quality": [192]})


def test_an_answer_is_whole_past_the_servers_row_limit(influxdb, monkeypatch):
    monkeypatch.setattr(api, "_ROWS_PER_CHUNK", 7)
    keys = influxdb.new_database([line("a", time, value=n) for n, time in enumerate(TIMES)])
    assert everything(keys) == {"a": list(range(120))}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"database": "plnt"}, "database not found: plnt"),
        ({"retention_policy": "weekly"}, "retention policy not found: weekly"),
        ({"measurement": "kilns"}, "no measurement 'kilns'; the nearest is 'kiln'"),
        ({"measurement": "Kiln"}, "spells it 'kiln'"),
        ({"tag_keys": ["zones"]}, "no tag key 'zones'; the nearest is 'zone'"),
        ({"quality_column": "tmp", "good_quality": [1]}, "no quality_column 'tmp'"),
        ({"username": "other"}, "401: authorization failed"),
        ({"username": None, "password_file": None}, "401.*give username and password_env"),
    ],
)
def test_a_wrong_name_or_login_is_named(influxdb, keys, message):
    with pytest.raises(SourceError, match=message) as caught:
        everything(influxdb.new_database([line("kiln,zone=1", TIMES[0], temp=1)]) | keys)
    assert not isinstance(caught.value, SourceUnavailableError)


@pytest.mark.parametrize(
    ("result", "error"),
    [({"partial": True}, SourceUnavailableError), ({"error": "max-select-point limit exceeded"}, TagError)],
)
def test_an_answer_that_stops_part_way_is_no_answer(influxdb, monkeypatch, result, error):
    connector = connect(**influxdb.new_database([line("a", TIMES[0], value=1)]), retries=0)
    connector.list_tags()
    send = WebClient.send

    def stop_part_way(client, request, **options):
        if "time >=" not in request.url.params["q"]:
            return send(client, request, **options)
        return httpx.Response(200, text=json.dumps({"results": [result]}), request=request)

    monkeypatch.setattr(WebClient, "send", stop_part_way)
    with pytest.raises(error):
        connector.read(["a"], *DAY)


def test_a_password_alone_is_sent_as_a_token(influxdb, monkeypatch):
    """Version 1.6 takes no token, so this is as far as it can show."""
    sent, send = [], WebClient.send

    def note(client, request, **options):
        sent.append(request.headers["Authorization"])
        return send(client, request, auth=(USERNAME, PASSWORD), stream=True)

    monkeypatch.setattr(WebClient, "send", note)
    keys = influxdb.new_database([line("a", TIMES[0], value=1)]) | {"username": None}
    assert everything(keys) == {"a": [1]}
    assert set(sent) == {f"Token {PASSWORD}"}


def test_a_login_is_not_sent_unencrypted_unasked():
    keys = {"type": "influxdb", "url": "http://influx.example:8086", "database": "plant", "password_env": "A"}
    with pytest.raises(ValueError, match='set security = "none"'):
        connect(**keys)
    assert connect(**keys, security="none").keeps_history
