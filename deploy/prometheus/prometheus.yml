# Copy the rule file and the job into your own prometheus.yml, or use this one as it is.
global:
  scrape_interval: 1m
  evaluation_interval: 1m

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: plantrank  # the alerts and the dashboard look for this name
    file_sd_configs:
      - files: [targets.yml]
