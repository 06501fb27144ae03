"""The `pi` connector, against a mock."""

import sys

import pytest
import trustme

from plantrank_connectors.errors import SourceError, SourceUnavailableError, TagError
from plantrank_connectors.samples import TagInfo
from tests.support import kerberos
from tests.support.pi_web_api import PiWebApi, Point, serve_pi, state, timed_value
from tests.support.sources import connect, every, rows_of, utc

DAY = utc(2024, 5, 1), utc(2024, 5, 2)
TIMES = every(1, DAY[0], 60)


@pytest.fixture
def api():
    with serve_pi(PiWebApi({"flow": Point([timed_value(time, n) for n, time in enumerate(TIMES)])})) as api:
        yield api


def read(api, **keys):
    return rows_of(connect(type="pi", url=api.url, **{"retries": 0} | keys).read(["flow"], *DAY))


@pytest.mark.parametrize("page_size", [4, 7, 60, 61])
def test_paged_and_unpaged_reads_are_equal_though_times_repeat(api, page_size):
    api.points["flow"].values = [timed_value(TIMES[n // 3], n) for n in range(60)]
    assert [row[2] for row in read(api, page_size=page_size)] == list(range(60))


def test_a_server_that_gives_less_than_a_page_loses_nothing(api):
    api.interfere = lambda path, query, reply: (
        (200, {"Items": reply[1]["Items"][:9]}) if "recorded" in path else None
    )
    assert len(read(api)) == 60


def test_a_page_that_cannot_get_past_one_time_is_an_error(api):
    api.points["flow"].values = [timed_value(TIMES[1], n) for n in range(9)]
    with pytest.raises(SourceError, match="raise page_size"):
        read(api, page_size=4)


def test_states_and_doubts(api):
    api.points["flow"].values = [
        timed_value(TIMES[0], state("Auto", 1)),
        timed_value(TIMES[1], state("I/O Timeout", 246, system=True)),
        timed_value(TIMES[2], 2.0, Questionable=True),
        timed_value(TIMES[3], 3.0, Substituted=True),
        timed_value(TIMES[4], 4.0, Errors=[{"FieldName": "Value", "Message": ["Calculation failed."]}]),
        timed_value(TIMES[5], 5.0) | {"Timestamp": "2024-05-01T00:05:00.1230010Z"},
    ]
    rows = read(api)
    assert [row[2:] for row in rows[:5]] == [
        ("Auto", True),
        ("I/O Timeout", False),
        (2, False),
        (3, True),
        (4, False),
    ]
    assert rows[5][1] == utc(2024, 5, 1, 0, 5, 0, 123001)


FAILED_READ = timed_value(
    utc(1970, 1, 1), None, Errors=[{"FieldName": "Value", "Message": ["Archive offline."]}]
)


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        ("cut", SourceUnavailableError, "no whole reply"),
        ((503, "<html>busy</html>"), SourceUnavailableError, "503"),
        ((502, "<html>a proxy</html>"), SourceUnavailableError, "502"),
        ((200, "<html>log in</html>"), SourceError, "not PI Web API's JSON"),
        ((401, {}), SourceError, "needs a login"),
        ((200, {"Items": [], "WebException": {"StatusCode": 502, "Errors": ["lost"]}}), TagError, "lost"),
        ((500, {"Errors": ["[-11043] No archive on-line"]}), TagError, "No archive on-line"),
        ((200, {"Items": [FAILED_READ]}), TagError, "Archive offline"),
        ((404, {"Errors": ["gone"]}), TagError, "gone"),
    ],
)
def test_a_fault_on_a_later_page_fails_the_read_of_one_tag_or_of_all(api, reply, error, message):
    api.interfere = lambda path, query, _: reply if query.get("startTime") == "2024-05-01T00:19:00Z" else None
    with pytest.raises(SourceError, match=message) as caught:
        read(api, page_size=20)
    assert type(caught.value) is error
    place = "tag 'flow', from 2024-05-01 00:19 to 2024-05-02 00:00 UTC: "
    assert (place in str(caught.value)) == (error is TagError)


@pytest.mark.parametrize("fault", [(503, {}), (502, {"Errors": ["The archive is busy."]})])
def test_a_passing_fault_is_retried(api, fault):
    faults = [fault]
    api.interfere = lambda path, query, reply: faults.pop() if faults and "recorded" in path else None
    assert len(read(api, retries=1)) == 60
    assert not faults


def test_the_servers_limit_is_passed_on(api):
    api.most_items = 5000
    with pytest.raises(SourceError, match=r"400: .*maximum allowed \(5000\)"):
        read(api)


def test_points_are_listed_past_the_first_page_with_units_and_steps(api):
    api.points = {f"k{number:04}": Point([]) for number in range(1200)}
    api.points |= {
        "sp": Point([], {"Step": True, "EngineeringUnits": "°C"}),
        "raw": Point([], {"PointType": "Blob"}),
    }
    tags = connect(type="pi", url=api.url).list_tags()
    assert (len(tags), tags[0], tags[-1]) == (
        1201,
        TagInfo("k0000", None, "linear"),
        TagInfo("sp", "°C", "step"),
    )
    assert len(connect(type="pi", url=api.url, point_filter="k00*").list_tags()) == 100


def test_one_of_several_archives_must_be_chosen(api):
    api.archives = ("PLANT", "TEST")
    with pytest.raises(SourceError, match=r"set server .* PLANT, TEST"):
        read(api)
    assert len(read(api, server="plant")) == 60


def test_logins(api, monkeypatch):
    monkeypatch.setenv("PI_SECRET", "Xq7Zk9")
    login = {"username": "PLANT\\reader", "password_env": "PI_SECRET"}
    api.require_login("PLANT\\reader", "Xq7Zk9")
    assert len(read(api, **login)) == 60
    api.authorization = "Bearer Xq7Zk9"
    assert len(read(api, auth="bearer", password_env="PI_SECRET")) == 60
    api.requests.clear()
    with pytest.raises(SourceError, match="refused the login"):
        read(api, retries=3, **login)
    assert len(api.requests) == 1
    api.interfere = lambda *_: (400, {"Errors": ["bad token Xq7Zk9"]})
    with pytest.raises(SourceError, match=r"bad token \*\*\*$"):
        read(api, **login)


@pytest.mark.parametrize(
    ("offers", "keys", "message"),
    [
        (("Negotiate",), {}, 'needs a login; it offers Negotiate, so set auth = "kerberos"$'),
        (
            ("Negotiate, NTLM", 'Bearer realm="a, b", error=invalid'),
            {"username": "a", "password_env": "PATH"},
            'by Basic; it offers Negotiate, NTLM, Bearer, so set auth = "kerberos" or auth = "bearer"$',
        ),
        (("Basic",), {"username": "a", "password_env": "PATH"}, "by Basic; it offers Basic$"),
    ],
)
def test_a_refused_login_names_what_the_server_offers(api, offers, keys, message):
    api.authorization, api.offers = "another", offers
    with pytest.raises(SourceError, match=message):
        read(api, **keys)


def test_a_token_that_expires_in_mid_pull_is_fetched_again(api, issuer):
    def expire(path, query, reply):
        if len(api.requests) == 4:
            issuer.token = "expired"

    api.authorization, api.interfere = lambda given: given == f"Bearer {issuer.token}", expire
    keys = {"auth": "bearer", "oauth": issuer.settings | {"scope": "pi"}, "password_env": "CLIENT_SECRET"}
    assert len(read(api, page_size=20, **keys)) == 60
    assert issuer.scopes == ["pi", "pi"]
    api.interfere = lambda *_: (400, {"Errors": [f"bad token {issuer.token}"]})
    with pytest.raises(SourceError, match=r"bad token \*\*\*$"):
        read(api, **keys)


def test_a_token_file_is_read_again_when_its_token_is_refused(api, tmp_path):
    def rotate(path, query, reply):
        (tmp_path / "token").write_text("second")
        api.authorization = "Bearer second"

    (tmp_path / "token").write_text("first")
    api.authorization, api.interfere = "Bearer first", rotate
    assert len(read(api, auth="bearer", password_file=str(tmp_path / "token"))) == 60


def test_kerberos_with_a_password_or_a_keytab(api, realm, monkeypatch):
    api.authorization = realm.accepts
    with pytest.raises(SourceError, match="Kerberos gave no ticket for HTTP/127"):
        read(api, auth="kerberos")
    monkeypatch.setenv("PI_SECRET", kerberos.PASSWORD)
    assert len(read(api, auth="kerberos", username=kerberos.USERNAME, password_env="PI_SECRET")) == 60
    monkeypatch.setenv("KRB5_CLIENT_KTNAME", str(realm.user_keytab))
    assert len(read(api, auth="kerberos")) == 60


def test_a_wrong_kerberos_password_is_final_but_a_stopped_kdc_is_not(api, realm, monkeypatch):
    monkeypatch.setenv("PI_SECRET", "Xq7Zk9")
    keys = {"auth": "kerberos", "username": kerberos.USERNAME, "password_env": "PI_SECRET"}
    with pytest.raises(SourceError, match="Preauthentication failed") as caught:
        read(api, **keys)
    assert type(caught.value) is SourceError
    realm.kdc.kill()
    realm.kdc.wait()
    with pytest.raises(SourceUnavailableError, match="KDC"):
        read(api, **keys)


def test_kerberos_without_its_extra(api, monkeypatch):
    monkeypatch.setitem(sys.modules, "spnego", None)
    with pytest.raises(SourceError, match=r"plantrank\[kerberos\]"):
        read(api, auth="kerberos")


def test_a_certificate_must_be_trusted(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with serve_pi(PiWebApi({"flow": Point([])}), authority.issue_cert("127.0.0.1")) as api:
        with pytest.raises(SourceError, match="set ca_file"):
            read(api)
        assert len(connect(tmp_path, type="pi", url=api.url, ca_file="ca.pem").list_tags()) == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"url": "http://pi.example/piwebapi", "username": "a", "password_env": "B"},
            "must start with https",
        ),
        ({"url": "https://a:b@pi.example/piwebapi"}, "no login"),
        (
            {"url": "https://pi.example", "oauth": {"token_url": "https://a.example", "client_id": "b"}},
            "bearer",
        ),
        (
            {"url": "https://pi.example", "oauth": {"token_url": "http://a.example", "client_id": "b"}},
            "https",
        ),
        ({"url": "pi.example"}, "must look like"),
        ({"url": "https://pi.example/piwebapi", "username": "a"}, "together with password_env"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        connect(type="pi", **keys)
