"""What an instrument finding says."""

from collections.abc import Sequence

from plantrank.findings.wording import Wording, Words
from plantrank.table.instruments import InstrumentFault
from plantrank_reports.formats import listing, moment, numbers, with_unit
from plantrank_reports.result import Period

_MOST_NAMES = 3
_KEPT_OUT = "Those readings are kept out of the analysis."
_MAY_REST = "If standing still is normal for this tag, set check_frozen = false."
_MAY_BE_OFF = "For a tag that is often off, set check_frozen = false."
_FILTER = "If the plant was stopped, give this KPI a running filter."
_SENSOR = "check the sensor and its link to the historian."
_SHARED = "check what they share: power, sampling, or the link to the historian."
# What happened, what was seen, and what to check.
_FAULTS = {
    "frozen": (
        "froze",
        "stayed at one value",
        f"Check the sensor and its link to the historian. {_MAY_REST}",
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


def fault_words(wording: Wording, faults: Sequence[InstrumentFault], when: str) -> Words:
    """`faults` are the finding's stretches, each tag's in time order."""
    labels = [wording.label(tag) for tag in dict.fromkeys(fault.tag for fault in faults)]
    who = listing(labels) if len(labels) <= _MOST_NAMES else f"{len(labels)} tags"
    if all(fault.at_zero and not fault.certain for fault in faults):
        return _either_words(wording, faults, labels, who, when)
    happened, seen, advice = _FAULTS[faults[0].problem]
    values = _values(wording, faults)
    if faults[0].problem == "vanished" and 1 < len(labels) == len(wording.tags):
        return Words(
            "There is a gap in the data.",
            f"No tag gave values {when}.",
            "If the plant was running, check the data feed.",
        )
    if len(labels) > 1:
        read = f" {labels[0]} read {values[0]}." if values else ""
        detail = f"{listing(labels)} {seen} {when}.{read} {_KEPT_OUT}"
        return Words(f"{who} failed together.", detail, f"They failed together, so {_SHARED}")
    if values:
        happened, seen = f"froze at {values[0]}", f"stayed at {values[0]}"
        when += f", lastly at {values[-1]}" if values[-1] != values[0] else ""
    if faults[0].at_zero:
        advice = f"Unless it was switched off, {_SENSOR} {_MAY_BE_OFF}"
    return Words(f"{who} {happened}.", f"It {seen} {when}. {_KEPT_OUT}", advice)


def _either_words(
    wording: Wording, faults: Sequence[InstrumentFault], labels: list[str], who: str, when: str
) -> Words:
    """Zeros that may be a stop or a failure."""
    subject, sensors, check = (
        ("It", "a failed sensor", _SENSOR)
        if len(labels) == 1
        else (listing(labels), "failed sensors", _SHARED)
    )
    if any(fault.tag == wording.target for fault in faults):
        off, advice = "a stop", f"{_FILTER} If it was running, {check}"
    else:
        off, advice = "switched off", f"If nothing was switched off, {check} {_MAY_BE_OFF}"
    zero = "about 0" if any(fault.value for fault in faults) else "0"
    weight = ", which makes up most of its variation" if all(fault.dropout for fault in faults) else ""
    detail = f"{subject} read {zero} {when}{weight}. The other tags do not show which it is. {_KEPT_OUT}"
    return Words(f"{who} read {zero}: {off}, or {sensors}.", detail, advice)


def _values(wording: Wording, faults: Sequence[InstrumentFault]) -> list[str]:
    """At which the first tag stood, if that is how it failed."""
    first = faults[0]
    values = [fault.value for fault in faults if fault.tag == first.tag and fault.value is not None]
    texts = [with_unit(numbers([value], digits=5)[0], wording.tags[first.tag].unit) for value in values]
    return texts if first.value is not None else []
