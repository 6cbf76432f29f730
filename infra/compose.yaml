# Shared servers for one workspace; see docs/team.md. `python infra/make_env.py WORKSPACE` writes the passwords.
name: tkcast

x-service: &service
  restart: unless-stopped
x-tkcast: &tkcast
  <<: *service
  init: true
  stop_grace_period: 40s
  build:
    context: ..
    dockerfile: infra/Dockerfile
    args: {PIP_EXTRA_INDEX_URL: "${PIP_EXTRA_INDEX_URL:-}"}
x-health: &health
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 3m

x-database: &database
  PGHOST: postgres
  PGPORT: "5432"
  PGUSER: tkcast
  PGPASSWORD: ${POSTGRES_PASSWORD:?run infra/make_env.py}
x-keys: &keys
  AWS_ACCESS_KEY_ID: tkcast
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run infra/make_env.py}
x-storage: &storage
  <<: *keys
  AWS_ENDPOINT_URL: http://storage:8333
  AWS_EC2_METADATA_DISABLED: "true"
x-registry: &registry
  MLFLOW_TRACKING_URI: http://mlflow:5000
  MLFLOW_TRACKING_USERNAME: admin
  MLFLOW_TRACKING_PASSWORD: ${MLFLOW_PASSWORD:?run infra/make_env.py}
x-workspace: &workspace
  user: ${WORKSPACE_OWNER:?run infra/make_env.py}
  # At the same path as outside, since deployments hold it.
  working_dir: ${WORKSPACE:?run infra/make_env.py}
  volumes:
    - {type: bind, source: "${WORKSPACE}", target: "${WORKSPACE}"}

services:
  postgres:
    <<: *service
    image: postgres:18
    environment:
      POSTGRES_USER: tkcast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run infra/make_env.py}
    volumes: [postgres:/var/lib/postgresql]
    configs:
      - {source: databases, target: /docker-entrypoint-initdb.d/databases.sql}
    ports: ["${BIND:-127.0.0.1}:5432:5432"]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=tkcast]

  storage:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    # The parts behind the S3 gateway ask for no key, so they listen inside the container alone.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -master.port=9333
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.port=8080
      - -volume.max=0
      - -filer.port=8888
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
    environment: *keys
    volumes: [storage:/data]
    ports: ["${BIND:-127.0.0.1}:8333:8333"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  mlflow:
    <<: *tkcast
    command:
      - sh
      - -c
      - >-
        python /infra/make_bucket.py && exec mlflow server --host 0.0.0.0 --port 5000 --workers 1 --app-name basic-auth
        --backend-store-uri postgresql:///mlflow --artifacts-destination s3://tkcast/mlflow
    environment:
      <<: [*database, *storage]
      MLFLOW_AUTH_CONFIG_PATH: /infra/mlflow-auth.ini
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_PASSWORD:?run infra/make_env.py}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SECRET_KEY:?run infra/make_env.py}
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:*,127.0.0.1:*,${PUBLIC_HOST:-localhost}:*
      MLFLOW_SERVER_CORS_ALLOWED_ORIGINS: http://${PUBLIC_HOST:-localhost}:5000
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
    ports: ["${BIND:-127.0.0.1}:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      storage: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:5000/health"]

  prefect:
    <<: *tkcast
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      <<: *database
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg:///prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?run infra/make_env.py}
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      PREFECT_UI_STATIC_DIRECTORY: /tmp/prefect-ui
      DO_NOT_TRACK: "1"
    ports: ["${BIND:-127.0.0.1}:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:4200/api/health"]

  worker:
    <<: [*tkcast, *workspace]
    # With both servers named, this starts only a worker.
    command: [tkcast, up]
    # DVC tells by process ids whether its lock is held, by a command outside too.
    pid: host
    environment:
      <<: [*database, *storage, *registry]
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?run infra/make_env.py}
      TKCAST_OPTUNA_STORAGE: postgresql:///optuna
    depends_on:
      mlflow: {condition: service_healthy}
      prefect: {condition: service_healthy}
    healthcheck:
      <<: *health
      test:
        - CMD-SHELL
        - curl --silent --user "$$PREFECT_API_AUTH_STRING" "$$PREFECT_API_URL/work_pools/tkcast" | grep -q '"READY"'

  serve:
    <<: [*tkcast, *workspace]
    command: [tkcast, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *registry
      TKCAST_SERVE_TOKEN: ${SERVE_TOKEN:?run infra/make_env.py}
    ports: ["${BIND:-127.0.0.1}:8000:8000"]
    depends_on:
      mlflow: {condition: service_started}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8000/health"]

volumes:
  postgres:
  storage:

configs:
  databases:
    content: |
      create database mlflow;
      create database mlflow_auth;
      create database prefect;
      create database optuna;
