"""Run a server or an agent, unchanged, with tracing on: python traced.py SCRIPT [ARGUMENTS]

OTEL_EXPORTER_OTLP_ENDPOINT names the collector. OTEL_SERVICE_NAME defaults to the script's name.
"""

import os
import runpy
import sys
from pathlib import Path

from a2a import plugins
from a2a.plugins.otel import OpenTelemetryPlugin
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def start_tracing(service: str, *more_plugins: plugins.Plugin) -> None:
    os.environ.setdefault("OTEL_SERVICE_NAME", service)
    os.environ.setdefault("OTEL_BSP_SCHEDULE_DELAY", "100")  # milliseconds between batches
    # Unless told not to, ADK copies every prompt, answer and tool result into its spans.
    os.environ.setdefault("ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS", "false")
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    plugins.set_global(plugins.sequential(OpenTelemetryPlugin(), *more_plugins))


def main(*more_plugins: plugins.Plugin) -> None:
    del sys.argv[0]
    if not sys.argv or not Path(sys.argv[0]).is_file():
        sys.exit(f"Give the path of the Python file to trace. Got: {sys.argv[:1]}")
    if not os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
        sys.exit("Set OTEL_EXPORTER_OTLP_ENDPOINT to the URL of the collector for the spans.")
    script = Path(sys.argv[0]).resolve()
    start_tracing(script.stem, *more_plugins)
    sys.path.insert(0, str(script.parent))
    runpy.run_path(str(script), run_name="__main__")


if __name__ == "__main__":
    main()
