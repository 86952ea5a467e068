# Replicas behind a proxy, with workers, Postgres, S3 storage and Qdrant. See docs/guide/scaling.md.
# It needs POSTGRES_PASSWORD, LIKELENS_ADMIN_KEY, S3_SECRET_KEY and QDRANT_API_KEY in a file named .env.
name: likelens-scaled

x-likelens: &likelens
  build:
    context: .
    args:
      EXTRAS: postgres,parquet,qdrant
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    LIKELENS_DATABASE_URL: postgresql://likelens@postgres/likelens
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
    LIKELENS_ADMIN_KEY: ${LIKELENS_ADMIN_KEY:?choose an admin key for all replicas}
    LIKELENS_STORAGE_URL: s3://likelens
    LIKELENS_S3_ENDPOINT: http://s3:8333
    LIKELENS_S3_ACCESS_KEY: likelens
    LIKELENS_S3_SECRET_KEY: ${S3_SECRET_KEY:?choose a secret for the file storage}
    LIKELENS_QDRANT_URL: http://qdrant:6333
    LIKELENS_QDRANT_API_KEY: ${QDRANT_API_KEY:?choose a key for Qdrant}
  volumes:
    - models:/models
  depends_on:
    postgres:
      condition: service_healthy
    seaweedfs:
      condition: service_started
    qdrant:
      condition: service_started

services:
  proxy:
    image: caddy:2
    restart: unless-stopped
    ports:
      - "127.0.0.1:8000:8000"
    configs:
      - source: proxy
        target: /etc/caddy/Caddyfile

  api:
    <<: *likelens
    command: likelens serve --host 0.0.0.0 --port 8000 --no-worker
    deploy:
      replicas: 2

  worker:
    <<: *likelens
    command: likelens worker
    healthcheck:
      disable: true

  postgres:
    extends:
      file: docker-compose.yml
      service: postgres

  # SeaweedFS cannot open its S3 port without also opening a gRPC port that checks no keys. So it listens on
  # loopback alone, in the network of this container, which passes on the S3 port and nothing else.
  s3:
    image: caddy:2
    restart: unless-stopped
    command: caddy reverse-proxy --from :8333 --to 127.0.0.1:8334

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    network_mode: service:s3
    command: server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.port=8334 -s3.port.iceberg=0 -master.telemetry=false
    environment:
      AWS_ACCESS_KEY_ID: likelens
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?choose a secret for the file storage}
    volumes:
      - s3:/data

  qdrant:
    image: qdrant/qdrant:v1.19.0
    restart: unless-stopped
    environment:
      QDRANT__SERVICE__API_KEY: ${QDRANT_API_KEY:?choose a key for Qdrant}
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes:
      - qdrant:/qdrant/storage

configs:
  proxy:
    content: |
      :8000 {
        reverse_proxy {
          dynamic a api 8000
          lb_try_duration 5s
        }
      }

volumes:
  models:
  postgres:
  s3:
  qdrant:
