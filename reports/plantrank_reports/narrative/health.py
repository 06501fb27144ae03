"""What happened to each tag's data, and what the baseline is made of."""

from plantrank_reports.formats import count, duration, exact, listing, moment, period, sentence, with_unit
from plantrank_reports.narrative.ranking import unit_of
from plantrank_reports.result import Event, Result

_TAG_KINDS = {"state": "A state", "lab": "Lab values", "counter": "A counter", "angle": "An angle"}
_EVENTS = {
    "off": "Switched off",
    "frozen": "Stood still",
    "vanished": "No readings",
    "bad": "Bad readings",
    "out_of_range": "Out of range",
}


def health_remarks(result: Result, tag: str) -> str:
    health = result.tags[tag]
    remarks = ["The KPI"] if tag == result.target else []
    remarks += [_event(result, event) for event in result.events if event.tag == tag]
    if health.kind in _TAG_KINDS:
        remarks.append(_TAG_KINDS[health.kind])
    if health.samples is not None:
        remarks.append(
            count(health.samples, "sample") + (f", {health.bad_samples:,} bad" if health.bad_samples else "")
        )
    return " ".join(map(sentence, [*remarks, *health.notes]))


def _event(result: Result, event: Event) -> str:
    words = _EVENTS[event.what]
    if event.what == "frozen" and event.value is not None:
        words += f" at {with_unit(exact(float(f'{event.value:.6g}')), unit_of(result, event.tag))}"
    words += f" for {duration(3600 * event.hours)}" if event.hours else " for a while"
    if event.spans:
        times = f" in {len(event.spans):,} spells, the last" if event.spans[1:] else ""
        words += f"{times} from {moment(event.spans[-1].start, result.timezone)}"
    return words + ("; those rows are kept" if event.what == "off" else "")


def baseline_words(result: Result) -> str | None:
    if (baseline := result.baseline) is None or result.compared:
        return None
    left_out = [period(span.start, span.end, result.timezone) for span in baseline.left_out]
    return (
        f"The baseline, which counts as normal, is {period(baseline.start, baseline.end, result.timezone)}."
        + (f" Left out of it: {listing(left_out, 20)}." if left_out else "")
    )
