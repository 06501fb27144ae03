import pytest
from prometheus_client.parser import text_string_to_metric_families

from plantrank_reports.metrics import render_metrics
from plantrank_reports.site import KpiState, SiteState
from tests.support import report_cases


def scraped(result, name):
    """By the values of the labels other than `kpi`, in the order of the labels' names."""
    text = render_metrics(SiteState([KpiState(result.kpi, latest=result)]), 20)
    return {
        tuple(value for label, value in sorted(sample.labels.items()) if label != "kpi"): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f"plantrank_{name}"
    }


def test_the_kpi_is_exported_with_its_range_and_limits():
    result = report_cases.worse()[0]
    assert scraped(result, "kpi_mean") == {(): 72.3}
    bounds = {("usual", "low"): 63.1, ("usual", "high"): 69.8, ("limit", "high"): 75}
    assert scraped(result, "kpi_bound") == bounds
    assert scraped(result, "kpi_outside_limits_seconds") == {(): 5.5 * 3600}
    assert scraped(result, "open_findings")["kpi_change",] == 1


def test_the_account_sums_to_the_gap():
    assert scraped(report_cases.worse()[0], "account") == pytest.approx(
        {("move", "TT301"): 0.8 * 5.9, ("rest", "everything else"): 0.2 * 5.9}
    )


def test_drivers_are_told_from_chance():
    drivers = scraped(report_cases.calm()[0], "driver")
    assert (drivers["TT301",], drivers["PT105",]) == (1, 0)


@pytest.mark.parametrize("name", ["kpi_mean", "kpi_bound", "account", "driver"])
def test_what_the_first_version_did_not_store_is_absent(name):
    assert scraped(report_cases.released()[0], name) == {}
