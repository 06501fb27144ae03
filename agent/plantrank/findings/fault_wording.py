"""What an instrument finding says."""

from collections.abc import Sequence

from plantrank.findings.wording import Wording, Words
from plantrank_reports.formats import listing, moment
from plantrank_reports.result import Period

_MOST_NAMES = 3
# What happened, what was seen, and what to check.
_FAULTS = {
    "frozen": (
        "froze",
        "stayed at one value",
        "Check the sensor and its link to the historian. "
        "If standing still is normal for this tag, set check_frozen = false.",
    ),
    "vanished": (
        "stopped reporting",
        "gave no values",
        "Check the data feed, and whether a tag was renamed.",
    ),
    "bad": ("went bad", "gave only bad values", "Check the transmitter and its interface's status."),
    "out_of_range": (
        "left the allowed range",
        "read outside min and max",
        "Check the calibration and the scaling.",
    ),
}


def during(wording: Wording, spans: Sequence[Period], ongoing: bool) -> str:
    start, end = moment(spans[0].start, wording.zone), moment(spans[-1].end, wording.zone)
    when = f"from {start} on" if ongoing else f"from {start} to {end}"
    return when if len(spans) == 1 else f"in {len(spans)} stretches {when}"


def fault_words(wording: Wording, tags: Sequence[str], problem: str, when: str) -> Words:
    happened, seen, advice = _FAULTS[problem]
    labels = [wording.label(tag) for tag in tags]
    kept_out = "Those readings are kept out of the analysis."
    if len(tags) == 1:
        return Words(f"{labels[0]} {happened}.", f"It {seen} {when}. {kept_out}", advice)
    who = listing(labels) if len(tags) <= _MOST_NAMES else f"{len(tags)} tags"
    advice = "They failed together, so check what they share: power, sampling, or the link to the historian."
    if wording.target in tags:
        advice += " If the plant was stopped instead, give this KPI a running filter."
    return Words(f"{who} failed together.", f"{listing(labels)} {seen} {when}. {kept_out}", advice)
