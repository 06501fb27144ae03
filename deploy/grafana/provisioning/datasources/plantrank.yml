apiVersion: 1

datasources:
  - name: Prometheus (plantrank)
    uid: plantrank-prometheus  # the alert rules name it
    type: prometheus
    access: proxy
    url: http://prometheus:9090  # as Grafana reaches it
    jsonData:
      timeInterval: 1m  # the scrape interval
