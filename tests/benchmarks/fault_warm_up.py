"""Imported by the fork server, so that each service starts with its libraries and kernels loaded.

Otherwise most of a short life would go into loading, and so would most kills.
"""

import plantrank
import plantrank.runs.site_run
from plantrank_reports.digest import render_digest
from plantrank_reports.page import render_report
from tests.support.mill import simulate_mill

result = plantrank.analyze(simulate_mill(7), "energy", measures=["asvim"])
render_report(result)
render_digest([result])
