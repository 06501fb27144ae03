"""One installation in the fault run, and how what it kept and sent compares with another's."""

import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing

import tomli_w

from plantrank.config.plant import load_config
from plantrank.ingest.plant_data import PlantData
from plantrank.publish.report_files import reports_folder
from plantrank.store.store import open_store
from tests.benchmarks.fault_service import Service
from tests.support.mail import SmtpServer
from tests.support.mill import KPI, SOURCE
from tests.support.needs import free_port
from tests.support.small_site import text_of

DAILY, SECOND, ALERTS = "process@plant.example", "shift@plant.example", "manager@plant.example"
KPIS = {"energy": KPI, "noise": KPI | {"target": "noise", "exclude": ["energy"]}}

_WINDOW = re.compile(r"^== (\w+).*==\n(\d[^,\n]*)", re.MULTILINE)
_WRITTEN_AT = re.compile(rb"as of [^<]*")
_NEW_FINDING = re.compile(r"^  New\..* acknowledge (\w+)", re.MULTILINE)


class Site:
    def __init__(self, folder, state, historian_url, store_url=None):
        folder.mkdir()
        self.path, self.service = folder / "plant.toml", None
        self.mail = SmtpServer(folder).start("starttls")
        tables = {
            "state_dir": str(state),
            "sources": {"historian": SOURCE | {"url": historian_url, "table": "gated", "overlap": "3d"}},
            "kpis": KPIS,
            "email": self.mail.settings(to=[DAILY, SECOND], alerts_to=[ALERTS]),
            "server": {"listen": f"127.0.0.1:{free_port()}"},
            "compute": {"cores": 1},
        }
        self.path.write_text(tomli_w.dumps(tables | ({"store": {"url": store_url}} if store_url else {})))
        self.config = load_config(self.path)

    def wake(self, now, *, workers=False):
        """Sets the service's clock, or starts it. Does not wait."""
        if self.service and self.service.workers != workers:
            self.stop()
        if self.service:
            self.service.set_clock(now)
        else:
            self.service = Service(self.path, now, workers=workers)
        return self.service

    def run_at(self, now):
        self.wake(now).finish()

    def stop(self):
        service, self.service = self.service, None
        assert service.stop() == 0, self.log

    def close(self):
        if self.service:
            self.service.kill()
        self.mail.stop()

    @property
    def log(self):
        return self.path.with_name("log").read_text()

    def letters(self):
        with open_store(self.config) as store:
            return store.outbox.letters([DAILY, SECOND, ALERTS])

    def results(self):
        with open_store(self.config) as store:
            return {(kpi, result.end): result for kpi in KPIS for result in store.results(kpi)}

    def reports(self):
        folder = reports_folder(self.config)
        files = [path for path in folder.rglob("*") if path.is_file()]
        return {path.relative_to(folder): _WRITTEN_AT.sub(b"", path.read_bytes()) for path in files}

    def copies_by_message_id(self):
        copies = defaultdict(list)
        for message in self.mail.messages:
            copies[message["Message-ID"]].append(message)
        return copies

    def news(self):
        """In how many different messages each reader heard of each window and each new finding.

        A message with news or trouble in it may also repeat a window, to keep bad news in sight.
        """
        news = Counter()
        for message, *_ in self.copies_by_message_id().values():
            reader, text = str(message["To"]), "\n".join(text_of(message).splitlines())
            windows = [] if reader == ALERTS else _WINDOW.findall(text)
            unheard, findings = [one for one in windows if not news[reader, one]], _NEW_FINDING.findall(text)
            if unheard or findings or re.search("run failed|no data", message["Subject"], re.IGNORECASE):
                windows = unheard
            news.update((reader, item) for item in [*windows, *findings])
        return news


def faults_of_store(site):
    with open_store(site.config) as store:
        if store.database.file:
            with closing(sqlite3.connect(store.database.file)) as file:
                yield from (line for (line,) in file.execute("PRAGMA integrity_check") if line != "ok")
        for kpi, health in store.health.by_kpi().items():
            if health.trouble:
                yield f"{kpi} has not recovered: {health.trouble}"
            yield from (f"{kpi}: {one.window_end} is outdated" for one in store.entries(kpi) if one.outdated)
        if store.outbox.waiting_since([DAILY, SECOND, ALERTS]):
            yield "mail is still waiting"
    yield from (line for line in site.log.splitlines() if re.search(r"Traceback|unexpected \w+:", line))


def faults_of_content(site, twin):
    """Whole documents and whole pages are compared, and the samples behind the last window."""
    for kind, ours, theirs in (
        ("result", site.results(), twin.results()),
        ("file", site.reports(), twin.reports()),
    ):
        yield from (f"{kind} {key} differs" for key in ours | theirs if ours.get(key) != theirs.get(key))
    for kpi in KPIS:
        start, end = PlantData(twin.config).extent(kpi)
        ours, theirs = (PlantData(one.config).table(kpi, start, end).frame for one in (site, twin))
        if not ours.equals(theirs):
            yield f"the cached samples of {kpi} differ"


def faults_of_mail(site, twin, refused, allowed_repeats):
    """`refused` is the news that the server refused for good."""
    heard, expected = site.news(), twin.news() - refused
    yield from (f"{reader} never heard of {item}" for reader, item in expected - heard)
    yield from (f"{key} came in two messages" for key in heard - expected if key in expected)
    copies = site.copies_by_message_id()
    yield from (
        f"copies of {key} differ" for key in copies if len({one.as_bytes() for one in copies[key]}) > 1
    )
    if (repeats := len(site.mail.messages) - len(copies)) > allowed_repeats:
        yield f"{repeats} messages were repeated, after {allowed_repeats} kills while sending"
