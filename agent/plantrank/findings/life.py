"""The life of a finding: new once, then open, then resolved.

A signal hovers around any threshold for days, so a finding lasts on far less evidence than it took to raise
it, and is resolved only when even that has been missing for some days of running.
"""

from dataclasses import dataclass
from datetime import timedelta
from hashlib import sha256

from pydantic import BaseModel

from plantrank.findings.wording import Wording, Words
from plantrank.model.signals import Lag
from plantrank_reports.result import Finding, FindingKind, Period


class Tracked(BaseModel):
    """A finding that is not yet resolved, as it was last shown."""

    finding: Finding
    quiet: timedelta = timedelta(0)
    spans: dict[str, Period] = {}  # of an instrument finding: each tag's latest fault
    lags: list[Lag] = []  # of a drift: the columns whose effect changed
    size: float = 0.0  # in the KPI's unit
    silent: bool = False  # good news: it is followed like a finding, and alerts nobody

    @property
    def is_harmless(self) -> bool:
        """A tag that only varies more or less leaves the baseline's model true."""
        return bool(self.finding.moves) and all(move.cause == "movement" for move in self.finding.moves)


@dataclass(frozen=True)
class Moment:
    """The window being judged."""

    kpi: str
    window: Period
    ran_for: timedelta  # since the previous window's end, stops left out
    wording: Wording

    def new(self, kind: FindingKind, tags: list[str], words: Words, **facts: object) -> Tracked:
        # An instrument finding is one of several that a window can raise; the others are one of a kind.
        which = sorted(tags) if kind == "instrument" else ""
        identity = f"{self.kpi}\n{kind}\n{self.window.end.isoformat()}\n{which}"
        fields = {"id": sha256(identity.encode()).hexdigest()[:8], "raised": self.window.end, **facts}
        return Tracked(
            finding=Finding.model_validate(
                {"kind": kind, "tags": tags, "state": "new", **words.fields, **fields}
            )
        )


def updated(tracked: Tracked, words: Words | None = None, **facts: object) -> Tracked:
    changes = {"state": "open", **(words.fields if words else {}), **facts}
    return tracked.model_copy(update={"finding": tracked.finding.model_copy(update=changes)})


def resolved(tracked: Tracked, why: str) -> Tracked:
    return updated(tracked, Words(tracked.finding.headline, why, ""), state="resolved")


def fading(tracked: Tracked, moment: Moment, after: timedelta, why: str) -> Tracked:
    """A stop resolves nothing: only running time counts."""
    quiet = tracked.model_copy(update={"quiet": tracked.quiet + moment.ran_for})
    return resolved(quiet, why) if moment.ran_for and quiet.quiet >= after else updated(quiet)
