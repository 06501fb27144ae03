"""A result that shows its report in Jupyter."""

import html

from plantrank_reports.page.report import render_report
from plantrank_reports.result import Result


class NotebookResult(Result):
    def _repr_html_(self) -> str:
        """The report in a frame, which keeps its styles and the notebook's apart."""
        style = "width:100%;height:720px;border:1px solid #d9dee3;resize:vertical;background:#fff"
        page = html.escape(render_report(self))
        return f'<iframe title="plantrank report" sandbox style="{style}" srcdoc="{page}"></iframe>'
