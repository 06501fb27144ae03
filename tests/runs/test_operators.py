"""What operators do to a simulated plant, in any order. PLANTRANK_TEST_EXAMPLES=200 makes it a long run."""

import os
import re
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import time_machine
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from plantrank.publish.report_files import render_site_index, report_path
from plantrank.publish.status import describe_status, scrape
from plantrank.runs import decisions, runner
from plantrank.store.store import open_store
from tests.support.mail import SmtpServer
from tests.support.markup import Page
from tests.support.service import Service
from tests.support.small_site import DROPS, KPI, DropSite, day, text_of

EXAMPLES = int(os.environ.get("PLANTRANK_TEST_EXAMPLES", "3"))
FIRST_DAY = 36
READERS = DAILY, ALERTS = "process@plant.example", "manager@plant.example"
WELL = "All is well"


class Operators(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.clock = self.stack.enter_context(time_machine.travel(day(FIRST_DAY + 0.4), tick=False))
        self.mail = SmtpServer(folder).start()
        self.stack.callback(self.mail.stop)
        self.site = DropSite(folder, FIRST_DAY, email=self.mail.settings(alerts_to=[ALERTS]))
        self.service = Service(self.site, self.stack.enter_context(open_store(self.site.config)), self.clock)
        self.store = self.service.store
        self.kpi, self.source, self.keys, self.source_keys = "energy", "drops", {}, {}
        self.today, self.held_back, self.frozen, self.offset = FIRST_DAY, [], False, 0
        self.newest_drop = FIRST_DAY - 1
        self.bad = False  # whether the last run of the present should have failed, or found the source stale
        self.rows, self.open, self.n_read = {}, [], 0
        self.alike = {}  # for each finding, the ids that it had before late samples moved it
        self.told = Counter()
        self.gap_was_filled = self.has_run = False  # what was found around a gap may go with it
        self.run("run")

    @initialize(fault=st.sampled_from(["freeze", "offset", None]))
    def begin(self, fault):
        """Mostly with a finding, which a short run would seldom come to by chance."""
        self.nothing_is_mailed_twice_or_wrongly_called_well()
        if fault:
            self.break_or_mend_the_plant(fault)
            self.no_open_finding_disappears_without_cause()
            assert self.open

    def configure(self):
        self.site.configure(kpis={self.kpi: KPI | self.keys}, sources={self.source: DROPS | self.source_keys})
        self.service.restart()

    @rule(
        days=st.sampled_from([1, 1, 1, 2, 5]),
        delivered=st.sampled_from([True, True, False]),
        how=st.sampled_from(["run", "serve", None]),
    )
    def let_days_pass(self, days, delivered, how):
        new = range(self.today, self.today + days)
        self.site.record(new.start, new.stop)
        self.site.set(f"energy = energy + {self.offset}" + ", air = 21.5" * self.frozen, new.start)
        self.today += days
        self.clock.move_to(day(self.today + 0.4))
        self.held_back += new
        if delivered:
            self.deliver_late(days)
        if how:
            self.run(how)

    @rule(most=st.integers(1, 9))
    def deliver_late(self, most):
        late, self.held_back = self.held_back[-most:], self.held_back[:-most]
        self.site.drop(late)
        if any(number < self.newest_drop or day(number) < max(self.rows, default=day(0)) for number in late):
            self.gap_was_filled, self.has_run = True, False
        self.newest_drop = max([self.newest_drop, *late])

    @rule(how=st.sampled_from(["run", "serve"]))
    def run(self, how):
        if how == "run":
            runner.run(self.site.config)
        else:
            self.service.restart()
            self.service.tick()
        self.has_run = "tags" not in self.keys
        self.bad = "tags" in self.keys or self.newest_drop < self.today - 1

    @rule(back=st.integers(1, 12))
    def run_an_old_window(self, back):
        report = runner.run(self.site.config, day(self.today - back))
        self.bad = bool(report.failures) or (
            self.bad and self.newest_drop < self.today - 1 and self.was_stale
        )

    @property
    def was_stale(self):
        return self.store.health.by_kpi()[self.kpi].stale

    @rule(back=st.integers(0, 28), length=st.integers(0, 2))
    def backfill(self, back, length):
        before = len(self.mail.received)
        runner.backfill(self.site.config, day(self.today - back - length), day(self.today - back))
        assert len(self.mail.received) == before

    @rule(fault=st.sampled_from(["freeze", "offset"]))
    def break_or_mend_the_plant(self, fault):
        if fault == "freeze":
            self.frozen = not self.frozen
        else:
            self.offset = 60 - self.offset
        self.let_days_pass(2, True, "serve")

    @rule(source=st.booleans())
    def rename(self, source):
        if source:
            self.source_keys, self.source = {"renamed_from": self.source}, f"{self.source}2"
        else:
            self.keys["renamed_from"], self.kpi = self.kpi, f"{self.kpi}2"
        self.configure()
        self.run("serve")

    @rule(edit=st.sampled_from([("exclude", ["damper"]), ("tags", ["misspelt"]), ("random_state", 1)]))
    def edit_or_undo(self, edit):
        if self.keys.pop(edit[0], None) is None:
            self.keys[edit[0]] = edit[1]
        self.configure()

    @rule(keep=st.integers(0, 10), lose_cache=st.sampled_from([False, False, True]))
    def delete_drops(self, keep, lose_cache):
        self.run("run")  # they are read before they are deleted
        self.site.delete_drops(range(self.today - keep))
        if lose_cache:
            shutil.rmtree(self.site.folder / "state" / "cache")

    @precondition(lambda self: self.open)
    @rule(as_normal=st.booleans())
    def acknowledge(self, as_normal):
        if as_normal:
            decisions.rebaseline(self.site.config, self.kpi)
            self.open = [found for found in self.open if found.kind == "instrument"]
            self.run("run")
        else:
            decisions.acknowledge(self.site.config, self.open[0].id)

    @rule(
        reply=st.sampled_from([None, None, "down", "554 no", "451 later", "550 5.7.64 no", "550 5.1.1 who?"])
    )
    def break_or_mend_the_mail(self, reply):
        self.mail.refuse = dict.fromkeys(READERS, reply) if reply and reply[:3] == "550" else {}
        self.mail.reply_to_data = reply if reply and reply[:3] in ("554", "451") else None
        self.mail.stop() if reply == "down" else self.mail.start()

    @invariant()
    def stored_rows_never_shrink(self):
        """The rows with samples: how many of them a model uses is its own choice."""
        rows = {one.end: one.tags["energy"] for one in self.store.results(self.kpi)}
        for end, before in self.rows.items():
            assert rows[end].samples >= before.samples and rows[end].coverage >= before.coverage
        self.rows = rows

    @invariant()
    def no_open_finding_disappears_without_cause(self):
        """It is still there, if under another id; or it was resolved; or its samples changed."""
        results = list(self.store.results(self.kpi))
        latest = [found for found in results[-1].findings if found.state != "resolved"]
        resolved = [found for one in results for found in one.findings if found.state == "resolved"]
        for was in self.open:
            same = [
                one for one in latest + resolved if one.kind == was.kind and set(one.tags) & set(was.tags)
            ]
            assert same or was.id in [one.id for one in latest + resolved] or self.gap_was_filled
            for one in same:
                self.alike.setdefault(one.id, set()).update({was.id, *self.alike.get(was.id, ())})
        self.open = latest
        self.gap_was_filled &= results[-1].end < day(self.today) or not self.has_run

    @invariant()
    def nothing_is_mailed_twice_or_wrongly_called_well(self):
        config, latest = self.site.config, self.store.latest_summary(self.kpi)
        texts = []
        for reader, message in self.mail.received[self.n_read :]:
            texts.append(message["Subject"] + text_of(message))
            self.told.update((reader, one) for one in re.findall(r"New\..* acknowledge (\w+)", texts[-1]))
        self.n_read = len(self.mail.received)
        assert max(self.told.values(), default=0) <= 1
        if self.bad or any(found.state != "resolved" for found in latest.findings):
            pages = [config.state_path / "reports" / "index.html", report_path(config, self.kpi, latest.end)]
            texts += [Page(page.read_text(encoding="utf-8")).text for page in pages]
            texts += [describe_status(config, as_json=False), render_site_index(config, self.store)]
            assert not any(WELL in text for text in [*texts, scrape(config, self.store)])

    def teardown(self):
        with self.stack:
            self.break_or_mend_the_mail(None)
            self.keys.pop("tags", None)
            self.configure()
            self.let_days_pass(4, True, "serve")
            self.no_open_finding_disappears_without_cause()
            self.nothing_is_mailed_twice_or_wrongly_called_well()
            assert self.store.health.by_kpi()[self.kpi].trouble is None
            assert self.store.outbox.waiting_since(READERS) == []
            for found in self.store.latest_summary(self.kpi).active_findings:
                ids = {found.id, *self.alike.get(found.id, ())}
                assert all(any(self.told[reader, one] for one in ids) for reader in READERS)


TestOperators = Operators.TestCase
TestOperators.settings = settings(max_examples=EXAMPLES, stateful_step_count=15, phases=[Phase.generate])
