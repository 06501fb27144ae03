"""Joins faulty stretches into outages, and decides which of those are worth an alert."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta

from plantrank.table.instruments import InstrumentFault, are_many
from plantrank.table.prepare import Prepared
from plantrank.table.rests import row_time

TOGETHER = timedelta(hours=2)  # faults that begin this close have one cause
RECOVERY = timedelta(hours=12)  # of good readings; a tag that fails again sooner has the same fault
DROPOUT_RECOVERY = timedelta(days=7)  # dropouts are scattered, and half a day without one proves nothing

_REAL_PART = 1 / 10  # of the window: a day's hold, as on the transformer's 31sts, is 1/28 of the default
_ALWAYS_REAL = timedelta(days=3)  # however long the window
_BENEFIT_OF_DOUBT = timedelta(days=2)  # by then the KPI shows 74% of planted switch-offs, and 55% after one
_LONGER_THAN_A_SHIFT = timedelta(hours=12)  # many zeros at once may be a short stop
_ABOUT_AS_LONG = 2 / 3  # the transformer's 31sts last from 24 to 26 hours
_FEWEST_DROPOUTS = 3  # one or two may be trips


@dataclass(frozen=True)
class Episode:
    """One tag's faulty stretches, with no recovery between them."""

    faults: list[InstrumentFault]
    n_rows: int  # running ones
    n_rows_before: int  # of the longest earlier episode from which the tag recovered

    @property
    def tag(self) -> str:
        return self.faults[0].tag

    @property
    def rows(self) -> slice:
        return slice(self.faults[0].rows.start, self.faults[-1].rows.stop)


def recovery_time(fault: InstrumentFault) -> timedelta:
    return DROPOUT_RECOVERY if fault.dropout else RECOVERY


def instrument_faults(prepared: Prepared, first_row: int = 0) -> list[InstrumentFault]:
    """From this row on. Where the whole source fell silent no instrument failed: it is told of as stale."""
    return [
        fault
        for fault in prepared.faults
        if fault.rows.stop > first_row and not prepared.table.source_was_silent(fault.tag, fault.rows)
    ]


def outages(prepared: Prepared, first_row: int) -> Iterator[list[Episode]]:
    """The episodes that last to this row or beyond, in time order, with those that began together joined."""
    together = max(2, prepared.table.rows_in(TOGETHER))
    outage: list[Episode] = []
    for episode in sorted(_episodes(prepared), key=lambda episode: episode.rows.start):
        if episode.rows.stop <= first_row and not episode.faults[-1].ongoing:
            continue
        if outage and episode.rows.start - outage[0].rows.start > together:
            yield outage
            outage = []
        outage.append(episode)
    if outage:
        yield outage


def _episodes(prepared: Prepared) -> Iterator[Episode]:
    table = prepared.table
    chains: dict[str, list[list[InstrumentFault]]] = {}
    for fault in instrument_faults(prepared):
        own = chains.setdefault(fault.tag, [])
        last = own[-1][-1] if own else None
        if last and table.running[last.rows.stop : fault.rows.start].sum() < table.rows_in(
            recovery_time(last)
        ):
            own[-1].append(fault)
        else:
            own.append([fault])
    for own in chains.values():
        longest = 0
        for faults in own:
            n_rows = sum(int(table.running[fault.rows].sum()) for fault in faults)
            yield Episode(faults, n_rows, longest)
            longest = max(longest, n_rows)


def alerts(
    outage: list[Episode], prepared: Prepared, window: timedelta, matters: Collection[str] | None
) -> bool:
    """It is certain or it matters, and it cost a real part of the window or is still going on.

    One that is going on waits while it is no longer than one from which its tags recovered before. Zeros and
    doubtful ones wait too.
    """
    table, n_live = prepared.table, sum("still" in rests for rests in prepared.habits.rests.values())
    widespread = are_many(len(outage), n_live)
    patience = _LONGER_THAN_A_SHIFT if widespread else _BENEFIT_OF_DOUBT
    needed = {table.target, *table.tags[table.target].inputs, *(table.tags if matters is None else matters)}
    familiar = 2 * sum(one.n_rows_before >= _ABOUT_AS_LONG * one.n_rows for one in outage) > len(outage)
    for episode in outage:
        certain = any(fault.certain for fault in episode.faults)
        plain = any(fault.certain and not fault.at_zero for fault in episode.faults)
        lasted = episode.n_rows * row_time(table)
        going_on = episode.faults[-1].ongoing and not familiar
        costly = lasted >= min(_REAL_PART * window, _ALWAYS_REAL)
        scattered = sum(fault.dropout for fault in episode.faults) >= _FEWEST_DROPOUTS
        counts = scattered or ((going_on or costly) and (plain or lasted >= patience))
        if counts and (certain or widespread or episode.tag in needed):
            return True
    return False
