"""How late a tag acts, which tags only follow the KPI, and which are in a control loop with it."""

from plantrank_reports.formats import durations, listing, rough
from plantrank_reports.narrative.ranking import label_of, labels_of, tags_of
from plantrank_reports.result import Result

_LEAST_DELAY = 0.75  # rows; a shorter one is "at once" as far as the rows can tell


def delay_words(result: Result, tag: str) -> str | None:
    """Such as "acts about 2 h later (1.5 to 2.5 h)"."""
    timing = result.timing.get(tag)
    if timing is None or timing.delay < _LEAST_DELAY:
        return None
    (delay, low, high), unit = _lengths(result, [timing.delay, timing.low, timing.high])
    if timing.configured:
        return f"acts {delay} {unit} later, as configured"
    return f"acts about {delay} {unit} later" + (f" ({low} to {high} {unit})" if low != high else "")


def _lengths(result: Result, in_rows: list[float]) -> tuple[list[str], str]:
    """Rounded, in the unit that suits the first."""
    if result.interval_seconds:
        return durations([rows * result.interval_seconds for rows in in_rows])
    written = [rough(rows) for rows in in_rows]
    return written, "row" if written[0] == "1" else "rows"


def timing_remarks(result: Result) -> list[str]:
    kpi = label_of(result, result.target)
    ranked = {tag for scores in result.measures.values() for one in scores for tag in tags_of(result, one)}
    followers = [tag for tag, timing in result.timing.items() if timing.follows]
    said = []
    if apart := [_follower(result, tag) for tag in followers if tag not in ranked]:
        follow, it = ("follows", "it is") if len(apart) == 1 else ("follow", "they are")
        said.append(f"{listing(apart, 6)} only {follow} {kpi}, so {it} not ranked.")
    if kept := [tag for tag in followers if tag in ranked and result.ranked_measures]:
        seem = "seems" if len(kept) == 1 else "seem"
        said.append(f"Though ranked, {labels_of(result, kept)} only {seem} to follow {kpi}.")
    if loops := [tag for tag, timing in result.timing.items() if timing.loop]:
        verbs = "both leads and follows" if len(loops) == 1 else "each lead and follow"
        said.append(
            f"{labels_of(result, loops, 6)} {verbs} {kpi}, as in a control loop, "
            "where an effect can show with the wrong sign."
        )
    return said


def _follower(result: Result, tag: str) -> str:
    behind = -result.timing[tag].delay
    (length,), unit = _lengths(result, [behind])
    return label_of(result, tag) + (f" ({length} {unit} behind)" if behind >= _LEAST_DELAY else "")
