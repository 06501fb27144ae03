# From the repository's root: docker build -f deploy/Dockerfile -t plantrank .
FROM python:3.11-slim AS build
# Such as "mysql,opcua".
ARG EXTRAS=webhooks
WORKDIR /source
COPY . .
RUN python -m venv /opt/plantrank \
    && /opt/plantrank/bin/pip install --no-cache-dir -c deploy/constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/plantrank plantrank \
    && install -d -o plantrank -g plantrank -m 0750 /var/lib/plantrank
COPY --from=build /opt/plantrank /opt/plantrank
ENV PATH=/opt/plantrank/bin:$PATH
USER 10001:10001
WORKDIR /var/lib/plantrank
# The config needs state_dir = "/var/lib/plantrank" and server.listen = "0.0.0.0:9750".
VOLUME /var/lib/plantrank
EXPOSE 9750
HEALTHCHECK --interval=1m --timeout=15s --start-period=1m \
    CMD ["python", "-c", "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:9750/healthz')"]
ENTRYPOINT ["plantrank"]
CMD ["serve", "-c", "/etc/plantrank/plant.toml"]
