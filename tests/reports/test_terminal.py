import io

from rich.console import Console

from plantrank_reports.formats import plain
from plantrank_reports.terminal import print_result
from tests.support import report_cases
from tests.support.results import HOSTILE_NAMES, make_result


def printed(result, encoding="utf-8", width=400):
    file = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    print_result(result, Console(file=file, width=width, color_system=None))
    file.seek(0)
    return " ".join(file.read().split())


def test_the_summary_has_the_findings_the_ranking_and_the_trust():
    text = printed(make_result(findings=["kpi_shift"]))
    said = [
        "In its usual range. NOx averaged 66.9",
        "New: NOx is 11 mg/m³",
        "plantrank acknowledge 2c41f7",
        "1 27%",
        "2= 16%",
        "Trust: moderate.",
    ]
    assert sorted(said, key=text.index) == said
    assert "Left out Fuel selector: it never changed" in text


def test_a_command_is_not_broken_on_a_narrow_screen():
    console = Console(file=io.StringIO(), width=40, color_system=None)
    print_result(report_cases.worse()[0], console)
    assert report_cases.TRIAL.command in console.file.getvalue()


def test_each_grade_has_its_leaders_and_effects():
    text = printed(report_cases.by_grade()[0])
    assert "Oil: average 70.0 mg/m³ in 692 rows. Air temperature 30%." in text
    assert "Air temperature from 12 to 20 °C: -9.4 (-10.5 to -8.3) for “Gas”" in text


def test_a_weak_model_is_not_ranked():
    result = make_result(status="weak_model")
    assert result.reason in printed(result)
    assert "Air temperature" not in printed(result)


def test_measures_that_were_asked_for_are_shown():
    assert "SVIM ASVIM Fused PVIM IVIM Boruta Weather 1 1 1 1 1 1" in printed(report_cases.study()[0])


def test_a_comparison_leads_with_the_difference():
    text = printed(report_cases.compared()[1])
    assert text.index("NOx fell from") < text.index("accounts for -5.0") < text.index("Ranking drift: Air")
    assert "acknowledge" not in text


def test_markup_and_control_characters_are_not_obeyed():
    text = printed(report_cases.hostile()[0])
    assert all(plain(name) in text for name in HOSTILE_NAMES)
    assert "\x1b" not in text


def test_a_narrow_terminal_without_unicode_still_gets_the_summary():
    text = printed(report_cases.hostile()[0], "cp1252", width=60)
    assert "27% ####" in text
    assert "??? ?? ??" in text


def test_a_step_beyond_the_printed_range_is_not_said_to_be_in_it():
    result = make_result()

    def opening(mean):
        did = result.performance.model_copy(update={"mean": mean, "usual": 71.7, "low": 63.0, "high": 95.4})
        return printed(result.model_copy(update={"performance": did}))

    assert "A little below its usual range. NOx averaged 60.8" in opening(60.8)
    assert "A little above its usual range. NOx averaged 97.0" in opening(97.0)
    assert "In its usual range. NOx averaged 63.0" in opening(62.99)


def test_a_comparison_of_few_values_is_not_called_no_data():
    few = {"ranking_status": "no_data", "findings": [], "reason": 'At this rate, window = "385d" would do.'}
    text = printed(report_cases.compared()[1].model_copy(update=few))
    assert "No ranking. The second period has too few values to rank the tags." in text
    assert "No data" not in text
    assert "385d" not in text
