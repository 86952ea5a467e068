# Put POSTGRES_PASSWORD into a file named .env, and PHOTOS too if there is a folder to import.
name: likelens

services:
  likelens:
    build: .
    command: likelens serve --host 0.0.0.0 --port 8000 ${PHOTOS:+/photos}
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      LIKELENS_DATABASE_URL: postgresql://likelens@postgres/likelens
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
      LIKELENS_ADMIN_KEY: ${LIKELENS_ADMIN_KEY:-}
      LIKELENS_IMPORT_ROOTS: ${PHOTOS:+/photos}
    volumes:
      - data:/data
      - models:/models
      # The short form would take PHOTOS=photos for the name of a volume.
      - type: bind
        source: ${PHOTOS:-/dev/null}
        target: /photos
        read_only: true
        bind:
          create_host_path: true
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: likelens
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "likelens"]
      interval: 5s
      retries: 24

volumes:
  data:
  models:
  postgres:
