# One gateway with PostgreSQL. Make the files in secrets/ first: see ../deploy.md.
name: vaubaan

services:
  vaubaan:
    build: ../..
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
    # On loopback only. Put a reverse proxy with TLS in front, or give the gateway a certificate.
    ports: ["127.0.0.1:8417:8417"]
    environment:
      VAUBAAN_DATABASE_URL_FILE: /run/secrets/database-url
      VAUBAAN_GITHUB_TOKEN_FILE: /run/secrets/github-token
    # VAUBAAN_PUBLIC_URL and any other settings.
    env_file:
      - { path: vaubaan.env, required: false }
    secrets: [database-url, github-token]
    volumes: ["data:/data"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # The gateway takes up to 65 seconds to finish the pushes in flight.
    stop_grace_period: 75s

  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: vaubaan
      POSTGRES_PASSWORD_FILE: /run/secrets/database-password
    secrets: [database-password]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that first sets up the database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=vaubaan]
      interval: 5s
      start_period: 1m

secrets:
  database-password: { file: secrets/database-password }
  database-url: { file: secrets/database-url }
  github-token: { file: secrets/github-token }

volumes:
  data:
  postgres:
