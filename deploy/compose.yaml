# The simulated furnace with everything around it. Put three passwords of your own in deploy/.env:
# POSTGRES_PASSWORD, PLANTRANK_PASSWORD and GRAFANA_PASSWORD. Then: docker compose -f deploy/compose.yaml up
name: plantrank-demo

x-plantrank: &plantrank
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - ./demo:/etc/plantrank:ro
    - state:/var/lib/plantrank

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_DB: historian
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one in deploy/.env}
      PLANTRANK_PASSWORD: ${PLANTRANK_PASSWORD:?choose one in deploy/.env}
    volumes:
      - ./demo/logins.sql:/docker-entrypoint-initdb.d/logins.sql:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, on which the server listens only once it has been set up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      retries: 24

  furnace:
    <<: *plantrank
    entrypoint: [python, /etc/plantrank/fill_historian.py]
    command: ["postgresql+psycopg://postgres@postgres/historian"]
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose one in deploy/.env}
    depends_on:
      postgres: {condition: service_healthy}

  plantrank:
    <<: *plantrank
    restart: unless-stopped
    stop_grace_period: 45s
    environment:
      PLANTRANK_PASSWORD: ${PLANTRANK_PASSWORD:?choose one in deploy/.env}
    ports: ["127.0.0.1:9750:9750"]
    depends_on:
      furnace: {condition: service_completed_successfully}
      mail: {condition: service_started}

  mail:
    image: axllent/mailpit:v1.27
    restart: unless-stopped
    ports: ["127.0.0.1:8025:8025"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=400d
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - ./demo/targets.yml:/etc/prometheus/targets.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose one in deploy/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/plantrank/plantrank.json
      GF_SMTP_ENABLED: "true"
      GF_SMTP_HOST: mail:1025
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/plantrank:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]

volumes:
  state:
  postgres:
  prometheus:
  grafana:
