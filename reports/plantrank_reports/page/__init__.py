"""The HTML report."""

from plantrank_reports.page.report import render_comparison, render_report

__all__ = ["render_comparison", "render_report"]
