# Choose one profile:
#   docker compose -f docker/compose.yaml --profile simulator up --build
#   ROOQI_RELAY_TOKEN=... docker compose -f docker/compose.yaml --profile relay up --build
name: rooqi-queue

x-queue: &queue
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ports: ["127.0.0.1:${ROOQI_QUEUE_PORT:-8765}:8765"]
  environment:
    TZ: ${TZ:-UTC}

services:
  queue:
    <<: *queue
    profiles: [relay]
    volumes: ["journal:/data"]
    configs:
      - { source: relay, target: /etc/rooqi-queue/config.toml }

  simulator:
    <<: *queue
    profiles: [simulator]
    volumes: ["simulated:/data"]
    configs:
      - { source: simulator, target: /etc/rooqi-queue/config.toml }

configs:
  relay:
    content: |
      [journal]
      path = "/data/journal.db"
      [bridge]
      url = "${ROOQI_RELAY_URL:-http://host.docker.internal:8766}"
      token = "${ROOQI_RELAY_TOKEN:-}"
      [server]
      allowed_hosts = ["queue"]
      [notify]
      desktop = false
  simulator:
    content: |
      [journal]
      path = "/data/journal.db"
      [bridge]
      command = ["rooqi-sim", "--library", "/data/library"]
      [worker]
      linger = 2
      [server]
      allowed_hosts = ["simulator"]
      [notify]
      desktop = false

# Named volumes, because SQLite's WAL is not safe on Docker Desktop's bind mounts.
# There are two, so that a simulated write never passes for a real one.
volumes:
  journal:
  simulated:
