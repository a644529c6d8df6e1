# Start with:  echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env && docker compose up -d --build --wait
# Any PATCHHUB_ setting may go into .env too. See docs/operating.md.
name: patchhub

x-patchhub: &patchhub
  image: patchhub:local
  pull_policy: never
  env_file:
    - path: .env
      required: false
  environment:
    PATCHHUB_DATABASE_URL: postgresql://patchhub@database/patchhub
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose one, and put it in .env}
    PATCHHUB_HOSTS: server,${PATCHHUB_HOSTS:-}  # with none, a published port would answer to any name
    PATCHHUB_LOG_FORMAT: ${PATCHHUB_LOG_FORMAT:-json}
  volumes:
    - data:/var/lib/patchhub
    - cache:/var/cache/patchhub
    - /tmp
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 40s
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  database:
    image: ${POSTGRES_IMAGE:-docker.io/library/postgres:15}
    # A process may open 78 connections; the default of 100 would not last for many workers.
    command: [postgres, -c, max_connections=500]
    environment:
      PGDATA: /var/lib/postgresql/data  # from 18 on, the image's default lies outside the volume
      POSTGRES_USER: patchhub
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one, and put it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    restart: unless-stopped
    healthcheck:
      # Over TCP: during its set-up, the image runs a server that listens on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, patchhub]
      interval: 5s
      start_period: 2m

  migrate:
    <<: *patchhub
    build:
      context: .
      args:
        BASE: ${BASE_IMAGE:-docker.io/library/debian:bookworm-slim}
    command: [migrate]
    restart: "no"
    depends_on:
      database:
        condition: service_healthy

  server:
    <<: *patchhub
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports:
      - ${LISTEN:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 1m

  worker:
    <<: *patchhub
    command: [worker]
    deploy:
      replicas: ${WORKERS:-2}
    # What bubblewrap needs to confine a build. A worker has no root and no capability.
    security_opt:
      - no-new-privileges:true
      - seccomp=docker/worker-seccomp.json  # to make namespaces, and mount inside them
      - apparmor=unconfined                 # Docker's profile forbids every mount
      - systempaths=unconfined              # the kernel mounts no new /proc beside a masked one
    healthcheck:
      test: [CMD, patchhub, worker, --check]
      interval: 30s
      start_period: 1m

volumes:
  database:
  data:
  cache:
