# After an edit, run `python deploy/grafana/make_alerts.py`, which writes the same rules for Grafana.
#
# last_over_time(...[15m]) bridges a restart or a failed scrape, which would otherwise resolve an alert
# and raise it again. Annotations use $labels alone, since $value means something else in Grafana.
groups:
  # For whoever owns the KPI. plantrank has already tested these findings, so they fire at once.
  - name: plantrank-process
    rules:
      # Where the KPI has `better`, an improvement is no finding. A broken limit is.
      - alert: PlantrankKpiChange
        expr: last_over_time(plantrank_open_findings{kind="kpi_change"}[15m]) > 0
        labels: {severity: warning, audience: process}
        annotations:
          summary: "{{ $labels.kpi }}: it has left its usual range or its limits"
          description: >-
            The latest report opens with how far, since when, and which tags account for it. Check those
            tags first. To silence it, run `plantrank acknowledge` with the id in the report.

      - alert: PlantrankRankingDrift
        expr: last_over_time(plantrank_open_findings{kind="ranking_drift"}[15m]) > 0
        labels: {severity: warning, audience: process}
        annotations:
          summary: "{{ $labels.kpi }}: what drives it has changed"
          description: >-
            Open the latest report to see which tag's effect changed, and check what changed around
            it. If the change is meant to stay, run `plantrank rebaseline`. To silence it, run
            `plantrank acknowledge` with the id in the report.

      - alert: PlantrankKpiShift
        expr: last_over_time(plantrank_open_findings{kind="kpi_shift"}[15m]) > 0
        labels: {severity: warning, audience: process}
        annotations:
          summary: "{{ $labels.kpi }}: it is not where its tags say it should be"
          description: >-
            Open the latest report to see by how much and since when. Check the KPI's own instrument first,
            then what no tag measures, such as fouling, wear or raw material. If the new level is meant to
            stay, run `plantrank rebaseline`.

      - alert: PlantrankInstrumentFault
        expr: last_over_time(plantrank_open_findings{kind="instrument"}[15m]) > 0
        labels: {severity: warning, audience: process}
        annotations:
          summary: "{{ $labels.kpi }}: a tag froze, vanished, went bad or left its range"
          description: >-
            The latest report and `plantrank status` name the tag. Check the instrument and its link to the
            historian. Its faulty readings are left out of the ranking meanwhile.

      # A model near the limit is weak on one day and not on the next.
      - alert: PlantrankWeakModel
        expr: last_over_time(plantrank_ranking_status{status="weak_model"}[15m]) == 1
        for: 3d
        labels: {severity: info, audience: process}
        annotations:
          summary: "{{ $labels.kpi }}: it has had no ranking for three days"
          description: >-
            No tag surely moves it, so a change in it cannot be explained. The latest report says why, and
            gives any setting that would help.

  # For whoever runs the service.
  - name: plantrank-service
    rules:
      - alert: PlantrankStaleData
        expr: last_over_time(plantrank_data_stale[15m]) == 1
        labels: {severity: warning, audience: service}
        annotations:
          summary: "{{ $labels.kpi }}: its source has stopped delivering"
          description: >-
            Run `plantrank status` for the time of the last sample, and check the export or the link to the
            historian. Missed windows are caught up when data returns. If such pauses are normal, raise the
            KPI's stale_after.

      # By then it has been retried five times.
      - alert: PlantrankRunFailing
        expr: last_over_time(plantrank_last_run_failed[15m]) == 1
        for: 1h
        labels: {severity: warning, audience: service}
        annotations:
          summary: "{{ $labels.kpi }}: its runs have been failing for an hour"
          description: >-
            Run `plantrank status` for the cause, and `plantrank check` to try the config and the sources.
            The service keeps retrying, and catches up once the cause is gone.

      # The second part is for a KPI that has been configured for a day and has never succeeded.
      # A stale source has its own alert.
      - alert: PlantrankNoRecentSuccess
        expr: |-
          (
            last_over_time(plantrank_success_due_timestamp_seconds[15m]) < time()
            or (
              last_over_time(plantrank_run_failures_total[15m])
              and last_over_time(plantrank_run_failures_total[1d] offset 1d)
              unless last_over_time(plantrank_success_due_timestamp_seconds[15m])
            )
          )
          unless last_over_time(plantrank_data_stale[15m]) == 1
        for: 30m  # time to catch up after downtime
        labels: {severity: critical, audience: service}
        annotations:
          summary: "{{ $labels.kpi }}: no run has succeeded for too long"
          description: >-
            Nobody is watching this KPI. Run `plantrank status` and read the service's log. Check for a full
            disk, a backfill that is still running, or a timer that no longer calls `plantrank run`.

      - alert: PlantrankMailUndelivered
        expr: |-
          last_over_time(plantrank_outbox_oldest_timestamp_seconds[15m]) < time() - 3600
          and ignoring (state) last_over_time(plantrank_outbox_messages{state="waiting"}[15m]) > 0
        labels: {severity: critical, audience: service}
        annotations:
          summary: "{{ $labels.instance }}: a digest has waited over an hour to be sent"
          description: >-
            Its readers have not heard of any finding in it. Run `plantrank status` for the server's answer,
            and `plantrank check` to try the mail server. The digest is kept and retried.

      - alert: PlantrankMailRefused
        expr: last_over_time(plantrank_outbox_messages{state="refused"}[15m]) > 0
        labels: {severity: warning, audience: service}
        annotations:
          summary: "{{ $labels.instance }}: the mail server refused a digest for good"
          description: >-
            It is not sent again. Run `plantrank status` for the address and the server's answer. Correct or
            remove the address, or lower attachments_mb if the message was too large, and restart the service.

      # The second part is for a Prometheus that has neither the job nor a textfile.
      - alert: PlantrankDown
        expr: |-
          up{job="plantrank"} == 0
          or (absent(plantrank_build_info) unless on () up{job="plantrank"})
        for: 10m
        labels: {severity: critical, audience: service}
        annotations:
          summary: "plantrank gives no metrics{{ with $labels.instance }} at {{ . }}{{ end }}"
          description: >-
            The service is down, cannot read its store, or is not being scraped. Check that it runs and read
            its log, then compare its server.listen with Prometheus's target. It catches up when it starts.
