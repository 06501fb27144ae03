# Written by deploy/grafana/make_alerts.py. Edit deploy/prometheus/alerts.yml, and run that.
apiVersion: 1
groups:
- orgId: 1
  name: plantrank-process
  folder: plantrank
  interval: 1m
  rules:
  - uid: PlantrankKpiChange
    title: PlantrankKpiChange
    condition: B
    data:
    - refId: A
      datasourceUid: plantrank-prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '(last_over_time(plantrank_open_findings{kind="kpi_change"}[15m]) > 0) * 0 + 1', instant: true,
        range: false}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0]
    for: 0s
    noDataState: OK
    execErrState: Error
    labels: {severity: warning, audience: process}
    annotations: {summary: '{{ $labels.kpi }}: it has left its usual range or its limits', description: 'The latest
        report opens with how far, since when, and which tags account for it. Check those tags first. To silence
        it, run `plantrank acknowledge` with the id in the report.'}
  - uid: PlantrankRankingDrift
    title: PlantrankRankingDrift
    condition: B
    data:
    - refId: A
      datasourceUid: plantrank-prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '(last_over_time(plantrank_open_findings{kind="ranking_drift"}[15m]) > 0) * 0 + 1',
        instant: true, range: false}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0]
    for: 0s
    noDataState: OK
    execErrState: Error
    labels: {severity: warning, audience: process}
    annotations: {summary: '{{ $labels.kpi }}: what drives it has changed', description: 'Open the latest report
        to see which tag''s effect changed, and check what changed around it. If the change is meant to stay, run
        `plantrank rebaseline`. To silence it, run `plantrank acknowledge` with the id in the report.'}
  - uid: PlantrankKpiShift
    title: PlantrankKpiShift
    condition: B
    data:
    - refId: A
      datasourceUid: plantrank-prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '(last_over_time(plantrank_open_findings{kind="kpi_shift"}[15m]) > 0) * 0 + 1', instant: true,
        range: false}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0]
    for: 0s
    noDataState: OK
    execErrState: Error
    labels: {severity: warning, audience: process}
    annotations: {summary: '{{ $labels.kpi }}: it is not where its tags say it should be', description: 'Open the
        latest report to see by how much and since when. Check the KPI''s own instrument first, then what no tag
        measures, such as fouling, wear or raw material. If the new level is meant to stay, run `plantrank rebaseline`.'}
  - uid: PlantrankInstrumentFault
    title: PlantrankInstrumentFault
    condition: B
    data:
    - refId: A
      datasourceUid: plantrank-prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '(last_over_time(plantrank_open_findings{kind="instrument"}[15m]) > 0) * 0 + 1', instant: true,
        range: false}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0]
    for: 0s
    noDataState: OK
    execErrState: Error
    labels: {severity: warning, audience: process}
    annotations: {summary: '{{ $labels.kpi }}: a tag froze, vanished, went bad or left its range', description: The
        latest report and `plantrank status` name the tag. Check the instrument and its link to the historian. Its
        faulty readings are left out of the ranking meanwhile.}
  - uid: PlantrankWeakModel
    title: PlantrankWeakModel
    condition: B
    data:
    - refId: A
      datasourceUid: plantrank-prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '(last_over_time(plantrank_ranking_status{status="weak_model"}[15m]) == 1) * 0 + 1',
        instant: true, range: false}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0]
    for: 3d
    noDataState: OK
    execErrState: Error
    labels: {severity: info, audience: process}
    annotations: {summary: '{{ $labels.kpi }}: it has had no ranking for three days', description: 'No tag surely
        moves it, so a change in it cannot be explained. The latest report says why, and gives any setting that
        would help.'}
- orgId: 1
  name: plantrank-service
  folder: plantrank
  interval: 1m
  rules:
  - uid: PlantrankStaleData
    title: PlantrankStaleData
    condition: B
    data:
    - refId: A
      datasourceUid: plantrank-prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '(last_over_time(plantrank_data_stale[15m]) == 1) * 0 + 1', instant: true, range: false}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0]
    for: 0s
    noDataState: OK
    execErrState: Error
    labels: {severity: warning, audience: service}
    annotations: {summary: '{{ $labels.kpi }}: its source has stopped delivering', description: 'Run `plantrank
        status` for the time of the last sample, and check the export or the link to the historian. Missed windows
        are caught up when data returns. If such pauses are normal, raise the KPI''s stale_after.'}
  - uid: PlantrankRunFailing
    title: PlantrankRunFailing
    condition: B
    data:
    - refId: A
      datasourceUid: plantrank-prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '(last_over_time(plantrank_last_run_failed[15m]) == 1) * 0 + 1', instant: true, range: false}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0]
    for: 1h
    noDataState: OK
    execErrState: Error
    labels: {severity: warning, audience: service}
    annotations: {summary: '{{ $labels.kpi }}: its runs have been failing for an hour', description: 'Run `plantrank
        status` for the cause, and `plantrank check` to try the config and the sources. The service keeps retrying,
        and catches up once the cause is gone.'}
  - uid: PlantrankNoRecentSuccess
    title: PlantrankNoRecentSuccess
    condition: B
    data:
    - refId: A
      datasourceUid: plantrank-prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '(( last_over_time(plantrank_success_due_timestamp_seconds[15m]) < time() or ( last_over_time(plantrank_run_failures_total[15m])
          and last_over_time(plantrank_run_failures_total[1d] offset 1d) unless last_over_time(plantrank_success_due_timestamp_seconds[15m])
          ) ) unless last_over_time(plantrank_data_stale[15m]) == 1) * 0 + 1', instant: true, range: false}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0]
    for: 30m
    noDataState: OK
    execErrState: Error
    labels: {severity: critical, audience: service}
    annotations: {summary: '{{ $labels.kpi }}: no run has succeeded for too long', description: 'Nobody is watching
        this KPI. Run `plantrank status` and read the service''s log. Check for a full disk, a backfill that is
        still running, or a timer that no longer calls `plantrank run`.'}
  - uid: PlantrankMailUndelivered
    title: PlantrankMailUndelivered
    condition: B
    data:
    - refId: A
      datasourceUid: plantrank-prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '(last_over_time(plantrank_outbox_oldest_timestamp_seconds[15m]) < time() - 3600 and
          ignoring (state) last_over_time(plantrank_outbox_messages{state="waiting"}[15m]) > 0) * 0 + 1', instant: true,
        range: false}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0]
    for: 0s
    noDataState: OK
    execErrState: Error
    labels: {severity: critical, audience: service}
    annotations: {summary: '{{ $labels.instance }}: a digest has waited over an hour to be sent', description: 'Its
        readers have not heard of any finding in it. Run `plantrank status` for the server''s answer, and `plantrank
        check` to try the mail server. The digest is kept and retried.'}
  - uid: PlantrankMailRefused
    title: PlantrankMailRefused
    condition: B
    data:
    - refId: A
      datasourceUid: plantrank-prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '(last_over_time(plantrank_outbox_messages{state="refused"}[15m]) > 0) * 0 + 1', instant: true,
        range: false}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0]
    for: 0s
    noDataState: OK
    execErrState: Error
    labels: {severity: warning, audience: service}
    annotations: {summary: '{{ $labels.instance }}: the mail server refused a digest for good', description: 'It
        is not sent again. Run `plantrank status` for the address and the server''s answer. Correct or remove the
        address, or lower attachments_mb if the message was too large, and restart the service.'}
  - uid: PlantrankDown
    title: PlantrankDown
    condition: B
    data:
    - refId: A
      datasourceUid: plantrank-prometheus
      relativeTimeRange: {from: 600, to: 0}
      model: {refId: A, expr: '(up{job="plantrank"} == 0 or (absent(plantrank_build_info) unless on () up{job="plantrank"}))
          * 0 + 1', instant: true, range: false}
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange: {from: 600, to: 0}
      model:
        refId: B
        type: threshold
        expression: A
        conditions:
        - evaluator:
            type: gt
            params: [0]
    for: 10m
    noDataState: OK
    execErrState: Error
    labels: {severity: critical, audience: service}
    annotations: {summary: 'plantrank gives no metrics{{ with $labels.instance }} at {{ . }}{{ end }}', description: 'The
        service is down, cannot read its store, or is not being scraped. Check that it runs and read its log, then
        compare its server.listen with Prometheus''s target. It catches up when it starts.'}
