"""The report: one HTML file that needs no network and no script."""

from collections.abc import Sequence

from plantrank_reports.digest import render_digest
from plantrank_reports.result import Result


def render_report(result: Result, history: Sequence[Result] = ()) -> str:
    return render_digest([result]).html


def render_comparison(before: Result, after: Result) -> str:
    return render_digest([after]).html
