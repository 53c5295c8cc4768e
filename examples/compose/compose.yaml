# UNTESTED: this file passes `docker compose config`, but has never been run. The same set-up is tested as plain
# processes; see docs/scale-out.md. Repairs need leave to make user namespaces in the workers; see docs/sandbox.md.
#
#   printf 'DATABASE_PASSWORD=%s\nPREFECT_PASSWORD=%s\n' $(openssl rand -hex 16) $(openssl rand -hex 16) > .env
#   touch pulse.env                     # PULSE_MODEL, its key, and your steps' secrets
#   mkdir workflows && cp -r ~/digest workflows/
#   docker compose up --build --detach
#   docker compose exec pulse pulse deploy /workflows/digest --pool pulse
#   docker compose exec pulse pulse login

name: pulse

x-pulse: &pulse
  build:
    context: ../..
    dockerfile: examples/compose/Dockerfile
  init: true
  stop_grace_period: 15m # pulse serve waits for the runs under way.
  restart: unless-stopped
  env_file: pulse.env
  environment:
    PREFECT_API_URL: http://prefect:4200/api
    PREFECT_API_AUTH_STRING: pulse:${PREFECT_PASSWORD:?}
    PULSE_DATABASE_URL: postgresql://postgres:${DATABASE_PASSWORD:?}@postgres/pulse
    PULSE_HOME: /state
    PULSE_URL: http://localhost:4280
  volumes:
    - ./workflows:/workflows
    - state:/state
  depends_on:
    prefect:
      condition: service_healthy

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?}
    configs:
      - source: databases
        target: /docker-entrypoint-initdb.d/databases.sql
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1
      interval: 5s
      retries: 12

  prefect:
    build:
      context: ../..
      dockerfile: examples/compose/Dockerfile
    command: prefect server start --host 0.0.0.0
    restart: unless-stopped
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://postgres:${DATABASE_PASSWORD:?}@postgres/prefect
      PREFECT_SERVER_API_AUTH_STRING: pulse:${PREFECT_PASSWORD:?}
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://localhost:4200
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
    ports:
      - 127.0.0.1:4200:4200
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as it; it.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 10s
      retries: 12
    depends_on:
      postgres:
        condition: service_healthy

  pulse:
    <<: *pulse
    command: pulse serve --host 0.0.0.0 --port 4280
    ports:
      - 127.0.0.1:4280:4280

  worker:
    <<: *pulse
    command: prefect worker start --pool pulse --type process -q pulse-runs -q pulse-reviews --prefetch-seconds 0
    deploy:
      replicas: 2

configs:
  databases:
    content: CREATE DATABASE prefect; CREATE DATABASE pulse;

volumes:
  postgres:
  state:
