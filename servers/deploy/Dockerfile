# The terminal server. From the course's root folder:
#   docker build --tag workbook-terminal --file servers/deploy/Dockerfile servers

# Any Linux image with bash and Python 3.15 or later will do.
ARG BASE=python:3.15-slim
FROM ${BASE}

# Packages come before our code, so that editing the code does not install them again.
COPY deploy/requirements.txt /app/
RUN python3 -m venv /app/venv \
 && /app/venv/bin/pip install --no-cache-dir --requirement /app/requirements.txt

RUN useradd --uid 10001 --create-home app && install -d --owner app /workspace
COPY mcp_servers/terminal.py mcp_servers/real_shell.py /app/
COPY mcp_servers/serving.py mcp_servers/oauth_guard.py /app/

USER 10001
ENV TERMINAL_WORKSPACE=/workspace

# As a list, with no shell in between, so that a stop signal reaches the server itself.
ENTRYPOINT ["/app/venv/bin/python", "/app/terminal.py"]
