# From the repository's root: docker build -f docker/Dockerfile -t rooqi-queue .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY migrations migrations
COPY rooqi_queue rooqi_queue
RUN python -m venv /opt/rooqi-queue \
 && /opt/rooqi-queue/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home --home-dir /data rooqi \
 && install -d -o rooqi -g rooqi -m 700 /data
COPY --from=build /opt/rooqi-queue /opt/rooqi-queue
COPY docker/config.toml /etc/rooqi-queue/config.toml
ENV PATH=/opt/rooqi-queue/bin:$PATH \
    ROOQI_QUEUE_CONFIG=/etc/rooqi-queue/config.toml
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8765
HEALTHCHECK --interval=30s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8765); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["rooqi-queue"]
# A published port reaches no loopback inside the container. Publish it on the host's only.
CMD ["serve", "--host", "0.0.0.0"]
