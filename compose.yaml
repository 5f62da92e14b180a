# A bot with Postgres. Put POSTGRES_PASSWORD and your settings in .env, and see docs/deployment.md.
services:
  bot:
    build: .
    env_file: .env
    environment:
      THREADKEEP_STORE: postgresql://threadkeep@postgres/threadkeep
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      THREADKEEP_PUBLIC_URL: ${THREADKEEP_PUBLIC_URL:-http://127.0.0.1:8000}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - ${BOT_FOLDER:-./src/threadkeep/bot/templates/shop}:/bot:ro
      - data:/data
    depends_on:
      postgres:
        condition: service_healthy
    init: true
    restart: unless-stopped
    # It stops as soon as its replies are finished. One from the embedded model may take 600 seconds.
    stop_grace_period: 610s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: threadkeep
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image first runs a temporary server that listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, threadkeep]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  data:
  postgres:
