"""The manual's examples run, its links lead somewhere, and it leaves no setting out."""

import re
import shlex
import tomllib

import pytest
import typer.main

from plantrank.cli.app import app
from plantrank.config.kpi import KpiSettings
from plantrank.config.plant import Config, parse_config
from plantrank.config.tags import TagSettings
from tests.support.needs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LEAST = {"sources": {"any": {"type": "files", "path": "x.csv"}}, "kpis": {"any": {"target": "x"}}}


def blocks(language):
    return [
        pytest.param(match[2], id=f"{page.name}-{idx}")
        for page in PAGES
        for idx, match in enumerate(
            re.finditer(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
        )
        if match[1] == language
    ]


@pytest.mark.parametrize("text", blocks("toml"))
def test_a_config_example_is_valid(text, tmp_path):
    given = tomllib.loads(text)
    if "project" in given:  # a connector's own pyproject.toml
        assert "plantrank.connectors" in given["project"]["entry-points"]
    else:
        assert parse_config(LEAST | given, tmp_path).model_fields_set >= set(given)


@pytest.mark.parametrize("text", blocks("python"))
def test_a_python_example_runs(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(text, {"__name__": "__main__"})


COMMANDS = [
    line
    for page in PAGES
    for line in page.read_text("utf-8").splitlines()
    if re.match(r"plantrank [a-z]+ ", line) and line.split()[1] in typer.main.get_command(app).commands
]


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_example_has_only_real_options(line):
    _, name, *arguments = shlex.split(line.split(" > ")[0], comments=True)
    assert typer.main.get_command(app).commands[name].make_context(name, arguments).params


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        headings = (
            re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor and target.exists() else []
        )
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(f"{path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("settings", [Config, KpiSettings, TagSettings])
def test_every_key_is_in_the_manual(settings):
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [key for key in settings.model_fields if not re.search(rf"`\[?{key}\b", manual)] == []
