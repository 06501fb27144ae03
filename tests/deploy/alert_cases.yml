# For `promtool test rules`. Each case lists every alert that fires, so it also shows which do not.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 5m

tests:
  - name: a finding fires at once, outlasts a restart, and ends when it is acknowledged
    interval: 5m
    input_series:
      - {series: 'plantrank_build_info{instance="a"}', values: 1x9}
      - {series: 'plantrank_open_findings{kpi="nox", kind="ranking_drift"}', values: 0 1 stale _ 1 0}
      - {series: 'plantrank_open_findings{kpi="nox", kind="kpi_shift"}', values: 0 0 stale _ 1 1}
      - {series: 'plantrank_open_findings{kpi="fuel", kind="instrument"}', values: 0 0 stale _ 0 2}
    promql_expr_test:
      - &nothing
        expr: count by (alertname, kpi) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples: []
      - &drift
        <<: *nothing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="PlantrankRankingDrift", kpi="nox"}', value: 1}]
      - {<<: *drift, eval_time: 15m}
      - <<: *nothing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="PlantrankKpiShift", kpi="nox"}', value: 1}
          - {labels: '{alertname="PlantrankInstrumentFault", kpi="fuel"}', value: 1}

  - name: a change in the KPI fires, with no ranking too; a day outside the usual range does not
    interval: 5m
    input_series:
      - {series: 'plantrank_build_info{instance="a"}', values: 1x9}
      - {series: 'plantrank_open_findings{kpi="nox", kind="kpi_change"}', values: 0 1 1 0}
      - {series: 'plantrank_ranking_status{kpi="nox", status="weak_model"}', values: 1x9}
      - {series: 'plantrank_open_findings{kpi="fuel", kind="kpi_change"}', values: 0x9}
      - {series: 'plantrank_kpi_mean{kpi="fuel"}', values: 9x9}
      - {series: 'plantrank_kpi_bound{kpi="fuel", range="usual", side="low"}', values: 10x9}
    promql_expr_test:
      - *nothing
      - <<: *nothing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="PlantrankKpiChange", kpi="nox"}', value: 1}]
      - {<<: *nothing, eval_time: 15m}

  - name: a model must stay weak for three days
    interval: 5m
    input_series:
      - {series: 'plantrank_build_info{instance="a"}', values: 1x900}
      - {series: 'plantrank_ranking_status{kpi="nox", status="weak_model"}', values: 1x900}
      - {series: 'plantrank_ranking_status{kpi="fuel", status="weak_model"}', values: 1x287 0x287 1x320}
      - {series: 'plantrank_ranking_status{kpi="steam", status="stable"}', values: 1x900}
    promql_expr_test:
      - {<<: *nothing, eval_time: 71h}
      - <<: *nothing
        eval_time: 73h
        exp_samples: [{labels: '{alertname="PlantrankWeakModel", kpi="nox"}', value: 1}]

  - name: a stale source is one alert, although no run succeeds
    interval: 5m
    input_series:
      - {series: 'plantrank_build_info{instance="a"}', values: 1x30}
      - {series: 'plantrank_data_stale{kpi="nox"}', values: 0 1x29}
      - {series: 'plantrank_success_due_timestamp_seconds{kpi="nox"}', values: 600x30}
    promql_expr_test:
      - *nothing
      - <<: *nothing
        eval_time: 2h
        exp_samples: [{labels: '{alertname="PlantrankStaleData", kpi="nox"}', value: 1}]

  - name: a failure that a retry cures is no alert
    interval: 5m
    input_series:
      - {series: 'plantrank_build_info{instance="a"}', values: 1x30}
      - {series: 'plantrank_last_run_failed{kpi="nox"}', values: 1x30}
      - {series: 'plantrank_last_run_failed{kpi="fuel"}', values: 1x6 0x24}
    promql_expr_test:
      - {<<: *nothing, eval_time: 55m}
      - <<: *nothing
        eval_time: 65m
        exp_samples: [{labels: '{alertname="PlantrankRunFailing", kpi="nox"}', value: 1}]

  - name: success is overdue by each KPI's own schedule, or a day after a KPI was added
    interval: 5m
    input_series:
      - {series: 'plantrank_build_info{instance="a"}', values: 1x310}
      - {series: 'plantrank_success_due_timestamp_seconds{kpi="hourly"}', values: 7200x310}
      - {series: 'plantrank_success_due_timestamp_seconds{kpi="weekly"}', values: 1209600x310}
      - {series: 'plantrank_run_failures_total{kpi="weekly"}', values: 3x310}
      - {series: 'plantrank_run_failures_total{kpi="never"}', values: 0x310}
      - {series: 'plantrank_run_failures_total{kpi="removed"}', values: 0x12 stale}
    promql_expr_test:
      - {<<: *nothing, eval_time: 2h20m}
      - <<: *nothing
        eval_time: 23h
        exp_samples: [{labels: '{alertname="PlantrankNoRecentSuccess", kpi="hourly"}', value: 1}]
      - <<: *nothing
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="PlantrankNoRecentSuccess", kpi="hourly"}', value: 1}
          - {labels: '{alertname="PlantrankNoRecentSuccess", kpi="never"}', value: 1}

  - name: mail may wait an hour, and its alert ends as soon as it is sent
    interval: 5m
    input_series:
      - {series: 'plantrank_build_info{instance="a"}', values: 1x20}
      - {series: 'plantrank_outbox_oldest_timestamp_seconds{instance="a"}', values: 0x14 stale}
      - {series: 'plantrank_outbox_messages{instance="a", state="waiting"}', values: 2x14 0x5}
      - {series: 'plantrank_outbox_messages{instance="a", state="refused"}', values: 0x15 1x4}
    promql_expr_test:
      - {<<: *nothing, eval_time: 55m}
      - {<<: *nothing, eval_time: 65m, exp_samples: [{labels: '{alertname="PlantrankMailUndelivered"}', value: 1}]}
      - {<<: *nothing, eval_time: 75m}
      - {<<: *nothing, eval_time: 80m, exp_samples: [{labels: '{alertname="PlantrankMailRefused"}', value: 1}]}

  - name: a restart is no alert, and an outage is one
    interval: 5m
    input_series:
      - {series: 'up{job="plantrank", instance="a"}', values: 1 0 1 0x6}
      - {series: 'up{job="other", instance="b"}', values: 0x9}
      - {series: 'plantrank_build_info{instance="a"}', values: 1 stale 1 stale}
    promql_expr_test:
      - {<<: *nothing, eval_time: 20m}
      - &down {<<: *nothing, eval_time: 30m, exp_samples: [{labels: '{alertname="PlantrankDown"}', value: 1}]}
    alert_rule_test:
      - alertname: PlantrankDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, audience: service, job: plantrank, instance: a}
            exp_annotations:
              summary: plantrank gives no metrics at a
              description: >-
                The service is down, cannot read its store, or is not being scraped. Check that it runs and read
                its log, then compare its server.listen with Prometheus's target. It catches up when it starts.

  - name: so is a Prometheus that knows nothing of plantrank
    interval: 5m
    input_series:
      - {series: 'up{job="node"}', values: 1x9}
    promql_expr_test: [*down]
