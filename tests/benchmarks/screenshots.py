"""Render every form of the report, print how long each took, and photograph it in Chromium.

python -m tests.benchmarks.screenshots FOLDER [--json RESULTS.jsonl]... [--only NAME]...

The built-in cases are simulated. A --json file holds the output of `plantrank analyze --json` or
`plantrank backfill --json` for one KPI: its last result is reported, and the others are its history.
"""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path

from plantrank_reports.digest import Trouble, render_digest
from plantrank_reports.index import IndexEntry, ReportLink, render_index
from plantrank_reports.page.report import render_comparison, render_report
from plantrank_reports.result import Result
from tests.support.browser import WIDTHS, chromium
from tests.support.report_cases import CASES, compared

FRESH_PROCESS = """
import sys
from plantrank_reports.page import render_report
from plantrank_reports.result import Result
render_report(Result.model_validate_json(sys.stdin.buffer.read()))
"""


def read_case(path):
    *history, result = map(Result.model_validate_json, path.read_bytes().splitlines())
    return result, history


def index_entry(result, history):
    windows = [past for past in [*history, result] if past.end]
    return IndexEntry(
        result, [ReportLink(past.end, "#", past.ranking_status, len(past.findings)) for past in windows]
    )


def pages(cases):
    """Each page's name, with the function and the arguments that render it."""
    for name, (result, history) in cases.items():
        yield f"{name}-report", render_report, (result, history)
        yield f"{name}-email", lambda *given: render_digest(*given).html, ([result],)
    several = [result.model_copy(update={"kpi": name}) for name, (result, _) in cases.items()]
    failures = [Trouble("steam", "source historian: the connection was refused")]
    yield "digest-email", lambda *given: render_digest(*given).html, (several, failures)
    yield "comparison", render_comparison, compared()
    yield "index", render_index, ([index_entry(*case) for case in cases.values()], several[0].end, "UTC")


def photograph(page, path):
    page.goto(path.resolve().as_uri())
    for device, width in WIDTHS.items():
        page.set_viewport_size({"width": width, "height": 500})
        page.screenshot(path=path.with_name(f"{path.stem}-{device}.png"), full_page=True)
    if not path.stem.endswith(("email", "index")):
        page.pdf(path=path.with_suffix(".pdf"), format="A4")


def time_fresh_process(result):
    document = result.model_dump_json().encode()
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", FRESH_PROCESS], input=document, check=True)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--json", type=Path, action="append", default=[])
    parser.add_argument("--only", action="append", help="only the pages whose names start with this")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    cases = {name: case() for name, case in CASES.items()} | {
        path.stem: read_case(path) for path in options.json
    }

    print(f"200 tags in a fresh process, with imports: {time_fresh_process(cases['many_tags'][0]):.2f} s")
    paths = []
    for name, render, arguments in pages(cases):
        if name.startswith(tuple(options.only or [""])):
            began = time.perf_counter()
            html = render(*arguments).encode()
            print(f"{name:24} {time.perf_counter() - began:6.3f} s {len(html) / 1000:6.0f} KB")
            paths.append(options.folder / f"{name}.html")
            paths[-1].write_bytes(html)
    with chromium(shutil.which("chromium")) as browser:
        page = browser.new_page()
        for path in paths:
            photograph(page, path)


if __name__ == "__main__":
    main()
