import re

from tests.support.needs import free_port
from tests.support.small_plant import small_plant, write_plant


def line_of(done, start):
    return next(
        re.split(r"\s{2,}", line.strip()) for line in done.out.splitlines() if line.strip().startswith(start)
    )


def test_it_reports_each_tag(cli, tmp_path):
    plant = small_plant().astype({"Belt": object}).assign(Spare=1.0)
    plant.loc["2021-03-28", "Belt"] = "I/O Timeout"
    done = cli(
        "check", "-c", write_plant(tmp_path, plant, '[tags.Air]\nmax_hold = "3h"\n[tags.Fed]\nmin = 0\n')
    )
    assert done.status == 0
    assert "288 of 336 rows are usable (48 are not running) in 17 Mar to 30 Mar 2021" in done.out
    assert line_of(done, "Belt") == ["Belt", "number", "93%", "336", "24", "1h, regular"]
    assert line_of(done, "Air")[-1] == "up to 3h"
    assert line_of(done, "Spare")[-1] == "Left out: it never changes."
    assert "tags.Fed: there is no tag 'Fed'; the nearest is 'Feed'" in done.out
    assert "plantrank run --at 2021-03-31\n" in done.out


def test_it_goes_on_past_each_failure(cli, tmp_path):
    more = f"""
tags = ["files:*"]

[kpis.misspelt]
target = "files:Powr"

[kpis.short]
target = "Power"
tags = ["Feed"]
interval = "1h"
window = "1d"

[sources.gone]
type = "sql"
url = "postgresql://reader:hunter2@127.0.0.1:{free_port()}/plant"
table = "history"
time_column = "ts"
retries = 0

[email]
host = "127.0.0.1"
port = {free_port()}
sender = "plantrank@plant.example"
to = ["process@plant.example"]
"""
    done = cli("check", "-c", write_plant(tmp_path, more_config=more))
    failed = re.findall(r"^FAILED  ([^:,]*)", done.out, re.MULTILINE)
    assert failed == ["source gone", "KPI 'misspelt'", "KPI 'short'", "mail"]
    assert (done.status, done.err) == (1, "Error: 4 checks failed\n")
    assert "ok      KPI 'power'" in done.out and 'window = "7d" would do' in done.out
    assert "the nearest is 'Power'" in done.out
    assert "hunter2" not in done.out


def test_a_wrong_config_is_a_wrong_call(cli, tmp_path):
    done = cli("check", "-c", write_plant(tmp_path, more_config='windw = "7d"\n'))
    assert done.status == 2 and "'window'" in done.err
