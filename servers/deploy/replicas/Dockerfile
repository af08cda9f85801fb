# The cafe agent and the arithmetic server, in one image. From the course's root folder:
#   docker build --tag workbook-replicas:1 --file servers/deploy/replicas/Dockerfile servers
ARG BASE=python:3.15-slim
FROM ${BASE}

COPY deploy/replicas/requirements.txt /app/
RUN python3 -m venv /app/venv \
 && /app/venv/bin/pip install --no-cache-dir --requirement /app/requirements.txt

COPY a2a_agents/*.py /app/a2a_agents/
COPY mcp_servers/*.py /app/mcp_servers/

WORKDIR /app
USER 10001
ENTRYPOINT ["/app/venv/bin/python"]
