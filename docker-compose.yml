# PostgreSQL, and replicas of the server behind nginx. docs/running.md has the commands.
name: holdout

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  database:
    <<: *confined
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: holdout
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?choose one and put it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [storage]
    healthcheck:
      # Over TCP: during its first set-up it listens on a socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=holdout]
      interval: 5s
      start_period: 60s

  server:
    <<: *confined
    build: .
    read_only: true
    tmpfs: [/tmp]
    deploy:
      replicas: ${REPLICAS:-2}
    env_file:
      - path: server.env # any other HOLDOUT_ settings
        required: false
    environment:
      HOLDOUT_DATABASE: postgresql://holdout@database/holdout
      PGPASSWORD: *password
      FORWARDED_ALLOW_IPS: "*" # no port is published, so every request comes from the proxy
    volumes: ["key:/data"]
    networks: [default, storage]
    stop_grace_period: &drain 2m # scorings in progress finish
    depends_on:
      database: { condition: service_healthy }

  proxy:
    <<: *confined
    image: nginxinc/nginx-unprivileged:1.28-alpine
    read_only: true
    tmpfs: [/tmp]
    ports: ["${LISTEN:-127.0.0.1:8000}:8080"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    healthcheck:
      # Docker may hand every container an http_proxy, which `-Y off` ignores.
      test: [CMD, wget, -q, -Y, "off", --spider, "http://127.0.0.1:8080/health"]
      interval: 10s
    stop_signal: SIGQUIT # it finishes the requests in progress
    stop_grace_period: *drain
    depends_on:
      server: { condition: service_healthy }

  # Only with `--profile runner`. It can reach neither the database nor the key.
  runner:
    <<: *confined
    profiles: [runner]
    build: { context: ., target: runner }
    # bubblewrap makes namespaces and mounts /proc, which Docker's defaults forbid.
    security_opt:
      - no-new-privileges:true
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
    init: true
    read_only: true
    tmpfs: [/tmp]
    environment:
      HOLDOUT_URL: http://proxy:8080
      HOLDOUT_TOKEN: ${RUNNER_TOKEN:-}
    volumes: ["runner:/work"]
    depends_on:
      proxy: { condition: service_healthy }

networks:
  storage:
    internal: true

# Apart, so that a copy of the database alone reveals no label.
volumes:
  database:
  key:
  runner:
