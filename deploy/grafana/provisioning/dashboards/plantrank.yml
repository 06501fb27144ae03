apiVersion: 1

providers:
  - name: plantrank
    folder: plantrank
    type: file
    options:
      path: /etc/grafana/plantrank  # holds dashboards/plantrank.json
