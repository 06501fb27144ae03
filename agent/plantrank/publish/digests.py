"""Gathers a recipient's notices into one digest, which also keeps their other KPIs' bad news in sight."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from plantrank.config.clock import utc_now
from plantrank.config.plant import Config
from plantrank.publish.audience import audience_of
from plantrank.publish.report_files import report_href, report_path
from plantrank.publish.status import read_kpis
from plantrank.store.outbox import Notice
from plantrank.store.store import Store
from plantrank_reports.digest import Digest, Reports, render_digest
from plantrank_reports.narrative.verdict import Standing, Trouble, kpi_verdict
from plantrank_reports.result import Result
from plantrank_reports.site import KpiState


@dataclass
class Contents:
    """What one digest tells."""

    notices: list[Notice] = field(default_factory=list)  # those that still have something to say
    windows: dict[str, dict[datetime, Result]] = field(default_factory=dict)  # by KPI; the last is shown
    troubles: dict[str, Trouble] = field(default_factory=dict)
    old: set[str] = field(default_factory=set)  # KPIs of which a run asked for a window long past


def gather(config: Config, store: Store, recipient: str, notices: Sequence[Notice]) -> Contents:
    own = [kpi for kpi in config.kpis if recipient in audience_of(config, kpi).everyone]
    states = {state.kpi: state for state in read_kpis(config, store, own)}
    contents = Contents()
    for notice in notices:
        if (state := states.get(notice.kpi)) is None:
            continue
        if notice.about == "trouble":
            contents.notices += [notice] if state.health.trouble else []
        elif notice.window_end:
            result = store.result(notice.kpi, notice.window_end)
            if notice.about == "window" or notice.finding in [found.id for found in result.active_findings]:
                contents.notices.append(notice)
                contents.windows.setdefault(notice.kpi, {})[notice.window_end] = result
    looks_back = {kpi for kpi, state in states.items() if _only_earlier_windows(state, contents.notices)}
    noticed = {notice.kpi for notice in contents.notices}
    for kpi, state in states.items():
        if kpi in looks_back:
            later = Trouble(kpi, "A later window has been judged since.", Standing.OUT_OF_DATE)
            contents.troubles[kpi] = state.trouble if state.health.trouble and state.trouble else later
            contents.old.add(kpi)
        elif kpi in noticed or (noticed - looks_back and _is_bad_news(state)):
            if state.out_of_date and kpi in contents.windows:
                contents.old.add(kpi)
            if state.trouble:
                contents.troubles[kpi] = state.trouble
            if state.latest and (end := state.latest.end) and end not in contents.windows.setdefault(kpi, {}):
                contents.windows[kpi][end] = store.result(kpi, end)
    return contents


def _only_earlier_windows(state: KpiState, notices: Sequence[Notice]) -> bool:
    """All that there is to tell of this KPI is that someone ran a window before its latest."""
    own, latest = [notice for notice in notices if notice.kpi == state.kpi], state.latest and state.latest.end
    if not (own and latest) or latest > utc_now():
        return False
    return all(one.about == "window" and one.window_end and one.window_end < latest for one in own)


def _is_bad_news(state: KpiState) -> bool:
    return state.standing is Standing.FINDING or bool(state.health.trouble) or state.out_of_date


def compose(config: Config, contents: Contents, room: float | None) -> tuple[Digest, list[Path]]:
    """The digest, and the reports that fit into `room` bytes, worst first. A chat has no room at all."""
    shown = {kpi: max(windows) for kpi, windows in contents.windows.items()}
    order = {
        kpi: kpi_verdict(contents.windows[kpi][end], contents.troubles.get(kpi)).order
        for kpi, end in shown.items()
    }
    attached, left = {}, room or 0
    for kpi in sorted(shown, key=order.__getitem__):
        path = report_path(config, kpi, shown[kpi])
        if path.exists() and (left := left - path.stat().st_size) >= 0:
            attached[kpi] = path
    url = config.server.url
    links = {kpi: f"{url}/{report_href(kpi, end)}" for kpi, end in shown.items() if url}
    digest = render_digest(
        [result for windows in contents.windows.values() for result in windows.values()],
        list(contents.troubles.values()),
        {notice.finding for notice in contents.notices if notice.finding},
        contents.old,
        Reports(None if room is None else list(attached), links, url and f"{url}/"),
    )
    return digest, list(attached.values())
