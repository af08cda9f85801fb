# Two cafes on one PostgreSQL, two arithmetic servers, and nginx at http://localhost:8080.
# Set POSTGRES_PASSWORD and MCP_TOKEN (16 or more letters and digits each), then:
#   docker compose --file servers/deploy/replicas/compose.yaml up --build
name: workbook

x-replica: &replica
  build: { context: ../.., dockerfile: deploy/replicas/Dockerfile }
  deploy: { replicas: 2 }
  restart: unless-stopped
  healthcheck:
    test: [CMD, /app/venv/bin/python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
    interval: 5s
    start_period: 30s

services:
  cafe:
    <<: *replica
    command: [a2a_agents/cafe_agent.py]
    environment:
      HOST: 0.0.0.0
      PUBLIC_URL: http://localhost:8080
      AGENT_DATABASE: postgresql://agents:${POSTGRES_PASSWORD:?}@postgres/agents
    depends_on:
      postgres: { condition: service_healthy }

  arithmetic:
    <<: *replica
    command: [mcp_servers/arithmetic.py, --transport, streamable-http]
    environment:
      HOST: 0.0.0.0
      MCP_TOKEN: ${MCP_TOKEN:?}

  nginx:
    image: nginxinc/nginx-unprivileged:1.28
    ports: ["127.0.0.1:8080:8080"] # the cafe checks no callers: see lesson 19 before you widen this
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
      - ./routes.conf:/etc/nginx/routes.conf:ro
    depends_on: # nginx looks the replicas up once, as it starts
      cafe: { condition: service_healthy, restart: true }
      arithmetic: { condition: service_healthy, restart: true }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: agents
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [data:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, agents]
      interval: 2s
      start_period: 30s

volumes:
  data:
