import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import tomli_w

from plantrank.config.delivery import EmailSettings
from plantrank.config.plant import parse_config
from plantrank.errors import PlantrankError, UsageError
from plantrank.publish import delivery
from plantrank.publish.audience import all_recipients, audience_of
from plantrank.publish.delivery import deliver
from plantrank.publish.mail import check_mail_server
from plantrank.publish.report_files import report_path
from plantrank.store.database import StoreError
from plantrank.store.files import write_whole
from plantrank.store.outbox import Outbox
from plantrank.store.store import open_store
from tests.support.markup import Page
from tests.support.results import DAY, END, HOSTILE_NAMES, make_finding, make_result
from tests.support.small_site import text_of

ANN, BOB = "ann@plant.example", "bob@plant.example"
LEAST = {"sources": {"drops": {"type": "files", "path": "*.csv"}}, "kpis": {"nox": {"target": "AT900"}}}


class Office:
    """Stores simulated results and delivers them, opening the store afresh each time as a restart would."""

    def __init__(self, folder, **tables):
        self.config = parse_config(LEAST | tables, folder)

    def judge(self, days=0, asked_for=True, **fields):
        result = make_result(end=END + days * DAY, **fields)
        with open_store(self.config) as store:
            store.save(result, {}, "", audience_of(self.config, result.kpi))
            if asked_for:
                store.announce(result, audience_of(self.config, result.kpi))

    def deliver(self):
        with open_store(self.config) as store:
            return deliver(self.config, store)

    def letters(self):
        with open_store(self.config) as store:
            return [(one.recipient, one.refused) for one in store.outbox.letters(all_recipients(self.config))]


@pytest.fixture(autouse=True)
def on_the_day(clock):
    clock.move_to(END + 2 * DAY)


@pytest.fixture
def office(tmp_path, smtp_server):
    return Office(tmp_path, email=smtp_server.settings(to=[ANN, BOB]))


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_mail_goes_over_verified_tls_with_a_login(tmp_path, smtp_server, security):
    smtp_server.start(security, login=("plant", "s3cret"))
    (tmp_path / "password").write_text("s3cret\n")
    email = smtp_server.settings(
        username="plant", password_file="password", sender="Werk Süd, KPI <a@b.example>"
    )
    office = Office(tmp_path, email=email)
    office.judge(findings=["ranking_drift"], names=HOSTILE_NAMES[3:])
    assert "verified TLS" in check_mail_server(office.config.email, tmp_path)
    assert office.deliver() == []
    (message,) = smtp_server.messages
    assert message["From"].addresses[0].display_name == "Werk Süd, KPI"
    assert message["Subject"].startswith(HOSTILE_NAMES[3])
    assert message["Date"] and message["Message-ID"] and not message["Bcc"]


@pytest.mark.parametrize(
    ("server", "keys", "cause"),
    [
        ({"security": "starttls"}, {"ca_file": None}, "not trusted"),
        ({"security": "tls"}, {"ca_file": None}, "not trusted"),
        ({"security": "starttls", "certificate_for": "other.example"}, {}, "mismatch"),
        ({"security": "starttls"}, {"ca_file": "missing.pem"}, "ca_file names: there is no such file"),
        ({"security": "none"}, {"security": "starttls"}, "does not offer STARTTLS"),
        ({"security": "none"}, {"security": "tls"}, "TLS failed"),
        ({"security": "starttls", "login": ("a", "b")}, {}, "530"),
        (
            {"security": "starttls", "login": ("a", "b")},
            {"username": "a", "password_env": "MAIL"},
            "login was",
        ),
        (
            {"security": "starttls"},
            {"username": "a", "password_env": "UNSET_FOR_SURE"},
            "password_env names is not set",
        ),
    ],
)
def test_a_wrong_setting_is_named_and_the_mail_is_kept(
    tmp_path, smtp_server, monkeypatch, server, keys, cause
):
    monkeypatch.setenv("MAIL", "hunter2")
    email = smtp_server.start(**server).settings(**keys)
    with pytest.raises(PlantrankError, match=cause) as failure:
        check_mail_server(EmailSettings(**email), tmp_path)
    assert "hunter2" not in str(failure.value)
    office = Office(tmp_path, email=email)
    office.judge()
    assert cause in office.deliver()[0]
    assert (smtp_server.received, office.letters()) == ([], [("process@plant.example", False)])


def test_a_passing_refusal_is_retried_with_the_latest_digest_for_that_recipient_alone(office, smtp_server):
    smtp_server.refuse[ANN] = "451 try later"
    for days in (0, 1):
        office.judge(days)
        (problem,) = office.deliver()
        assert ANN in problem and "451 try later" in problem
    assert [recipient for recipient, _ in smtp_server.received] == [BOB, BOB]
    smtp_server.refuse.clear()
    assert office.deliver() == office.deliver() == []
    assert list(map(text_of, smtp_server.messages_to(ANN))) == [text_of(smtp_server.messages_to(BOB)[-1])]


def test_a_lasting_refusal_is_reported_until_the_address_works_again(office, smtp_server):
    smtp_server.refuse[ANN] = "550 no such user"
    office.judge()
    assert "was refused" in office.deliver()[0]
    assert (office.deliver(), office.letters()) == ([], [(ANN, True)])
    smtp_server.refuse.clear()
    office.judge(1)
    assert (office.deliver(), office.letters()) == ([], [])
    assert [len(smtp_server.messages_to(name)) for name in (ANN, BOB)] == [1, 2]


def test_a_message_that_is_too_large_holds_up_no_later_one(office, smtp_server):
    smtp_server.reply_to_data = "552 too large"
    office.judge()
    assert "552 too large" in office.deliver()[0]
    smtp_server.reply_to_data = None
    office.judge(1)
    assert (office.deliver(), len(smtp_server.received)) == ([], 2)


@pytest.mark.parametrize(
    ("stage", "reply"),
    [
        ("recipient", "550 5.7.64 TenantAttribution; Relay Access Denied"),
        ("recipient", "554 5.7.1 Relay access denied: unknown user of this relay"),
        ("recipient", "550 5.4.1 Recipient address rejected: Access denied"),
        ("recipient", "552 5.2.2 Mailbox full"),
        ("message", "554 Transaction failed"),
    ],
)
def test_only_an_unknown_mailbox_is_final(tmp_path, smtp_server, stage, reply):
    office = Office(tmp_path, email=smtp_server.settings(to=[], alerts_to=BOB))
    office.judge(findings=["kpi_shift"])
    smtp_server.refuse, smtp_server.reply_to_data = (
        ({BOB: reply}, None) if stage == "recipient" else ({}, reply)
    )
    for _ in range(2):
        assert "will be tried again" in office.deliver()[0]
    smtp_server.refuse, smtp_server.reply_to_data = {}, None
    assert office.deliver() == office.deliver() == []
    (alert,) = smtp_server.messages
    assert "New. To acknowledge" in text_of(alert)


@pytest.mark.parametrize(
    "reply", ["550 5.1.1 Nobody here", "550 5.1.10 RecipientNotFound", "550 User unknown"]
)
def test_an_open_finding_is_told_once_the_mailbox_exists(tmp_path, smtp_server, reply):
    office = Office(tmp_path, email=smtp_server.settings(to=[], alerts_to=[ANN, BOB]))
    smtp_server.refuse[BOB] = reply
    office.judge(findings=["kpi_shift"])
    assert "was refused" in office.deliver()[0]
    smtp_server.refuse.clear()
    for days in (1, 2):
        office.judge(days, findings=[make_finding("kpi_shift", "open")])
        office.deliver()
    assert [recipient for recipient, _ in smtp_server.received] == [ANN, BOB]
    assert "New. To acknowledge" in text_of(smtp_server.messages[1])


def test_a_message_that_is_refused_goes_without_its_attachments(office, smtp_server):
    office.judge(findings=["kpi_shift"])
    write_whole(report_path(office.config, "nox", END), "x" * 100_000)
    smtp_server.largest = 100_000
    assert office.deliver() == []
    assert ["No report is attached" in text_of(message) for message in smtp_server.messages] == [True, True]


def test_late_mail_tells_how_things_stand_now(office, smtp_server):
    with smtp_server.stopped():
        for days, findings in enumerate([[], ["kpi_shift"]]):
            office.judge(days, findings=findings)
            office.deliver()
    office.deliver()
    (message,) = smtp_server.messages_to(ANN)
    assert "All is well" not in message["Subject"] + text_of(message)


def test_a_message_whose_answer_was_cut_off_is_repeated_as_it_was(office, smtp_server):
    office.judge()
    smtp_server.hangs_up = True
    office.deliver()
    smtp_server.hangs_up = False
    with smtp_server.stopped():
        office.deliver()
    assert office.deliver() == []
    first, second = smtp_server.messages_to(ANN)
    assert first.as_bytes() == second.as_bytes()


def test_the_mail_says_what_is_attached_and_links_to_each_report(tmp_path, smtp_server):
    office = Office(tmp_path, email=smtp_server.settings(), server={"url": "https://kpi.plant.example/rank/"})
    office.judge()
    write_whole(path := report_path(office.config, "nox", END), "page")
    office.deliver()
    (message,) = smtp_server.messages
    links = [f"https://kpi.plant.example/rank/{name}" for name in (f"nox/{path.name}", "")]
    page = Page(message.get_body(["html"]).get_content())
    assert page.attributes("href") == links
    assert set(links) <= set(text_of(message).split())
    assert all("Attached: the full report of nox" in text for text in (page.text, text_of(message)))


def test_a_digest_keeps_the_bad_news_of_a_kpi_that_did_not_run(tmp_path, smtp_server):
    office = Office(tmp_path, kpis={name: {"target": "AT900"} for name in "ab"}, email=smtp_server.settings())
    for kpi, findings in (("a", ["kpi_shift"]), ("b", [])):
        office.judge(kpi=kpi, findings=findings)
        office.deliver()
    assert smtp_server.messages[0]["Subject"] == smtp_server.messages[1]["Subject"]
    assert "New. To" not in text_of(smtp_server.messages[1])


def test_one_id_under_several_kpis_is_one_finding(tmp_path, smtp_server, cli):
    kpis = {name: {"target": "AT900"} for name in "abc"} | {"d": {"target": "AT900", "alerts_to": [ANN, BOB]}}
    tables = {"kpis": kpis, "email": smtp_server.settings(to=[], alerts_to=ANN)}
    (path := tmp_path / "plant.toml").write_text(tomli_w.dumps(LEAST | tables))
    office, fault = Office(tmp_path, **tables), make_finding("instrument")
    for round_of_kpis in ("ab", "c", "d"):
        for kpi in round_of_kpis:
            office.judge(kpi=kpi, findings=[fault])
        office.deliver()
    assert [recipient for recipient, _ in smtp_server.received] == [ANN, BOB]
    first = smtp_server.messages[0]
    assert first["Subject"] == f"{fault.headline[:-1]} [a, b]"
    for text in (text_of(first), Page(first.get_body(["html"]).get_content()).text):
        assert (text.count(fault.id), text.count(fault.detail)) == (1, 1)
        assert "It touches a and b." in text
    status = cli("status", "-c", path).out
    assert (status.count(fault.id), status.count("Needs a look")) == (1, 4)
    assert "It also touches b, c and d." in status
    assert "of a, b, c and d" in cli("acknowledge", fault.id, "-c", path).out
    assert cli("status", "-c", path).out.count(": Acknowledged") == 4
    latecomer = Office(
        tmp_path, kpis={"e": {"target": "AT900"}}, email=smtp_server.settings(to=[], alerts_to="e@f.g")
    )
    latecomer.judge(kpi="e", findings=[fault])
    assert (latecomer.deliver(), len(smtp_server.received)) == ([], 2)
    with open_store(latecomer.config) as store:
        assert store.latest_summary("e").active_findings == []


def test_a_kill_between_acceptance_and_its_record_repeats_the_same_message(office, smtp_server, monkeypatch):
    def killed(config, letter, keep=delivery._keep_receipt):
        if letter:
            raise SystemExit
        keep(config, letter)

    office.judge()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(delivery, "_keep_receipt", killed)
        office.deliver()
    office.deliver()
    first, second = smtp_server.messages_to(ANN)
    assert first["Message-ID"] == second["Message-ID"] != smtp_server.messages_to(BOB)[0]["Message-ID"]


def test_a_store_that_fails_just_after_an_acceptance_repeats_nothing(office, smtp_server, monkeypatch):
    def full(*_):
        raise StoreError("database or disk is full")

    office.judge()
    with monkeypatch.context() as patch:
        patch.setattr(Outbox, "record_delivery", full)
        for _ in range(2):
            with pytest.raises(StoreError):
                office.deliver()
    office.deliver()
    assert ([reader for reader, _ in smtp_server.received], office.letters()) == ([ANN, BOB], [])


def test_a_store_that_cannot_record_a_delivery_sends_nothing(office, smtp_server):
    office.judge()
    with smtp_server.stopped():
        office.deliver()
    with open_store(office.config) as store:
        with store.database.reading() as connection:
            connection.exec_driver_sql("PRAGMA query_only = ON")
        assert "readonly" in deliver(office.config, store)[0]
    assert smtp_server.received == []


def test_alerts_only_readers_hear_of_a_finding_that_came_and_went(tmp_path, smtp_server):
    office = Office(tmp_path, email=smtp_server.settings(to=[], alerts_to=BOB))
    office.judge(0)
    assert (office.deliver(), smtp_server.received) == ([], [])
    office.judge(1, asked_for=False, findings=["kpi_shift"])
    office.judge(2, findings=[make_finding("kpi_shift", "resolved")])
    office.deliver()
    (message,) = smtp_server.messages
    assert "came and went" in message["Subject"]


def test_a_finding_acknowledged_before_its_digest_is_not_sent(tmp_path, smtp_server):
    office = Office(tmp_path, email=smtp_server.settings(to=[], alerts_to=BOB))
    office.judge(findings=["kpi_shift"])
    with open_store(office.config) as store:
        store.acknowledge(make_finding("kpi_shift").id)
    assert (office.deliver(), smtp_server.received) == ([], [])


def test_reports_are_attached_worst_first_within_the_limit(tmp_path, smtp_server):
    kpis = {name: {"target": "AT900"} for name in ("calm", "shifted")}
    office = Office(tmp_path, kpis=kpis, email=smtp_server.settings(attachments_mb=0.015))
    for name, findings in (("calm", []), ("shifted", ["kpi_shift"])):
        office.judge(kpi=name, findings=findings)
        write_whole(report_path(office.config, name, END), "x" * 10_000)
    office.deliver()
    (attached,) = smtp_server.messages[0].iter_attachments()
    assert attached.get_filename().startswith("shifted")


@pytest.fixture
def chat():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.posts += [body] if server.status == 200 else []
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it
def test_a_webhook_gets_alerts_is_retried_and_keeps_its_url_secret(tmp_path, chat, monkeypatch, caplog):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HOOK", f"json://127.0.0.1:{chat.server_port}/t0ken")
    caplog.set_level("INFO")
    office = Office(tmp_path, webhooks={"teams": {"url_env": "HOOK"}})
    office.judge(0)
    assert (office.deliver(), chat.posts) == ([], [])
    chat.status = 500
    office.judge(1, findings=["kpi_shift"])
    (problem,) = office.deliver()
    assert "webhook:teams" in problem and "t0ken" not in problem + caplog.text
    chat.status = 200
    assert office.deliver() == office.deliver() == []
    (post,) = chat.posts
    assert post["title"].startswith("NOx is 11 mg/m³ lower") and "recalibrated" in post["message"]


MAIL = {"host": "mail", "sender": "a@b.example"}


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"email": MAIL | {"to": "a@b.example; c@d.example"}}, "email.to.*not one email address"),
        ({"email": MAIL | {"sender": "a@b.example\nBcc: c@d.example"}}, "email.sender"),
        ({"email": MAIL | {"username": "a"}}, "password_env"),
        ({"email": MAIL | {"username": "a", "password_env": "B", "security": "none"}}, "unencrypted"),
        ({"server": {"listen": "9750"}}, "server.listen"),
        ({"server": {"url": "kpi.plant.example"}}, "server.url"),
        ({"kpis": {"a": {"target": "b", "renamed_from": "a"}}}, "still in the config"),
        ({"store": {"url": "mysql://a/b"}}, "store.url"),
        ({"metrics": {"textfile": "a.txt"}}, r"\.prom"),
        ({"webhooks": {"teams": {}}}, "url_env"),
        *(
            ({"kpis": {"a": {"target": "b", "schedule": bad}}}, "kpis.a.schedule")
            for bad in ("6:00", "0 25 * * *", "0 0 30 2 *", "0 0 6 * * *")
        ),
    ],
)
def test_wrong_service_settings_are_refused_at_load(tmp_path, tables, cause):
    with pytest.raises(UsageError, match=cause):
        parse_config(LEAST | tables, tmp_path)
