"""Each server and login as a new user meets it: `init`, `check`, then `run`."""

import json
import tomllib

import pytest
import tomli_w

from tests.support import influxdb as influx
from tests.support import kerberos
from tests.support.needs import free_port
from tests.support.pi_web_api import PiWebApi, Point, serve_pi, timed_value
from tests.support.small_plant import small_plant, write_plant

PLANT = small_plant()[["Power", "Feed", "Air"]].tail(170).tz_localize("UTC")
END = "2021-03-31"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pi():
    points = {tag: Point([timed_value(*item) for item in PLANT[tag].items()]) for tag in PLANT}
    with serve_pi(PiWebApi(points)) as api:
        yield api


def connect_and_run(cli, folder, *arguments, more_config=""):
    """The drafted source, and the result."""
    drafted = cli("init", *arguments, "--target", "power", "-o", "plant.toml")
    assert drafted.status == 0, drafted.err
    text = (folder / "plant.toml").read_text()
    (folder / "plant.toml").write_text(text + more_config)
    checked, done = cli("check"), cli("run", "--at", END, "--json")
    assert (checked.status, done.status) == (0, 0), checked.out + done.err
    return next(iter(tomllib.loads(text)["sources"].values())), json.loads(done.out)


def ranked(result):
    return sorted({player for scores in result["measures"].values() for player in scores})


def test_a_stock_pi_server_says_what_to_set_and_kerberos_then_works(cli, tmp_path, pi, realm, monkeypatch):
    pi.authorization, pi.offers = realm.accepts, ("Negotiate",)
    monkeypatch.setenv("PI_PASSWORD", kerberos.PASSWORD)
    login = (pi.url, "--username", kerberos.USERNAME, "--password-env", "PI_PASSWORD")
    assert 'set auth = "kerberos"' in cli("init", *login, "--target", "Power").err
    source, result = connect_and_run(cli, tmp_path, *login, "--set", "auth=kerberos")
    assert (source["auth"], ranked(result)) == ("kerberos", ["Air", "Feed"])


def test_pi_with_oauth_and_one_tag_that_the_archive_fails_on(cli, tmp_path, pi, issuer):
    pi.authorization = lambda given: given == f"Bearer {issuer.token}"
    pi.points["Broken"] = pi.points["Air"]
    pi.interfere = lambda path, *_: (
        (502, {"Errors": ["No archive on-line"]}) if "streams/3/" in path else None
    )
    keys = ["auth=bearer", "retries=0", *(f"oauth.{key}={value}" for key, value in issuer.settings.items())]
    options = [part for key in keys for part in ("--set", key)]
    source, result = connect_and_run(cli, tmp_path, pi.url, "--password-env", "CLIENT_SECRET", *options)
    assert (source["oauth"], ranked(result)) == (issuer.settings, ["Air", "Feed"])
    assert "tag 'Broken', from " in str(result["notes"])


@pytest.mark.parametrize("layout", ["a field for each tag", "a series for each tag"])
def test_influxdb(cli, tmp_path, influxdb, layout, monkeypatch):
    if layout == "a field for each tag":
        lines = [influx.line("kiln", time, **row) for time, row in PLANT.iterrows()]
    else:
        lines = [influx.line(f"kiln,name={tag}", time, value=v) for (time, tag), v in PLANT.stack().items()]
    influxdb.new_database([influx.line("other", PLANT.index[0], value=1)])
    database = influxdb.new_database(lines)["database"]
    monkeypatch.setenv("INFLUX_PASSWORD", influx.PASSWORD)
    login = (influxdb.url, "--username", influx.USERNAME, "--password-env", "INFLUX_PASSWORD")
    assert "give --set database=NAME" in cli("init", *login, "--target", "Power").err
    source, result = connect_and_run(cli, tmp_path, *login, "--set", f"database={database}")
    assert (source["type"], source["measurement"], ranked(result)) == ("influxdb", "kiln", ["Air", "Feed"])


def mail_config(smtp_server, issuer):
    smtp_server.start("starttls", login=("plantrank@plant.example", lambda: issuer.token))
    login = {"username": "plantrank@plant.example", "password_env": "CLIENT_SECRET", "oauth": issuer.settings}
    return "\n" + tomli_w.dumps({"email": smtp_server.settings(**login)})


def test_mail_with_oauth(cli, tmp_path, smtp_server, issuer):
    PLANT.to_csv("plant.csv")
    connect_and_run(cli, tmp_path, "plant.csv", more_config=mail_config(smtp_server, issuer))
    assert len(smtp_server.messages) == 1
    assert set(issuer.scopes) == {"https://outlook.office365.com/.default"}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (None, "answered 401: (invalid_client) AADSTS7000215: Invalid client secret ***."),
        ((200, '{"access_token": "another"}'), "the login was refused: 535"),
        ((200, "<html>a proxy's page</html>"), "holds no access token; check token_url"),
        ((200, "[]"), "holds no access token"),
        ((503, "busy"), "answered 503"),
    ],
)
def test_a_failed_oauth_login_is_explained(cli, tmp_path, smtp_server, issuer, monkeypatch, reply, message):
    write_plant(tmp_path, more_config=mail_config(smtp_server, issuer))
    monkeypatch.setenv("CLIENT_SECRET", "Xq7Zk9")
    issuer.reply = reply
    done = cli("check")
    assert done.status == 1 and message in done.out and "Xq7Zk9" not in done.out + done.err


LEAKY = {
    "sql": '[sources.s]\ntype = "sql"\nurl = "sqlite:///x.db"\ntable = "t"\ntime_column = "t"\n',
    "pi": '[sources.s]\ntype = "pi"\nurl = "https://127.0.0.1:{port}"\n',
    "email": '[email]\nhost = "127.0.0.1"\nport = {port}\nsecurity = "tls"\nsender = "a@b.example"\n',
    "store": '[store]\nurl = "postgresql://127.0.0.1:{port}/x"\n',
    "webhook": '[webhooks.chat]\nsend = "every_run"\n',
}


@pytest.mark.parametrize(
    ("section", "key", "secret"),
    [
        *(
            ("sql", key, secret)
            for key in ("password_env", "password_file")
            for secret in ("Xq7Zk9", "~Xq7Zk9", "Xq7\\u0000Zk9/ ")
        ),
        ("pi", "ca_file", "Xq7Zk9"),
        ("email", "ca_file", "Xq7Zk9"),
        ("email", 'username = "a"\npassword_env', "Xq7Zk9"),
        ("store", "password_file", "Xq7Zk9"),
        ("webhook", "url_env", "Xq7Zk9"),
        ("webhook", "url_file", "https://chat.example/Xq7Zk9"),
    ],
)
def test_a_secret_typed_in_place_of_its_variable_or_file_is_never_shown(
    cli, tmp_path, caplog, section, key, secret
):
    write_plant(tmp_path, PLANT, f'\n{LEAKY[section].format(port=free_port())}{key} = "{secret}"\n')
    done = cli("run", "--at", END) if section in ("store", "webhook") else cli("check")
    shown = done.out + done.err + caplog.text
    assert done.status != 0 and key.split()[-1] in shown and "Xq7" not in shown


@pytest.mark.parametrize("setting", ["Xq7Zk9", "tag_keys=[Xq7Zk9", "a.b.c=Xq7Zk9"])
def test_a_setting_that_cannot_be_read_is_not_shown_either(cli, setting):
    done = cli("init", "plant.csv", "--target", "Power", "--set", setting)
    assert done.status == 2 and "KEY=VALUE" in done.err and "Xq7" not in done.err
