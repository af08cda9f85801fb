"""The process that serves a GGUF file with llama.cpp. It reads a key, and prints its address."""

import os
import sys
import threading
from pathlib import Path
from queue import SimpleQueue

import psutil
import xllamacpp

from workbook.processes.lifeline import follow_parent

CONTEXT_TOKENS = 8192


def main(weights: str) -> None:
    lines: SimpleQueue[bytes] = SimpleQueue()
    follow_parent(lines.put)
    to_parent = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # llama.cpp logs to stdout too

    settings = xllamacpp.CommonParams()
    settings.model.path = weights
    settings.n_ctx = CONTEXT_TOKENS
    # Agents take turns, and each has its own prompt to keep. They all start with the planner's
    # rules, so llama.cpp's default would take them for one conversation, and keep only the last.
    settings.n_parallel = 1
    settings.slot_prompt_similarity = 0.97
    settings.cache_ram_mib = 1024
    settings.cpuparams.n_threads = psutil.cpu_count(logical=False) or 2
    settings.cpuparams_batch.n_threads = settings.cpuparams.n_threads
    settings.api_keys = [lines.get().decode().strip()]
    settings.cors_origins = "http://127.0.0.1"
    settings.ui = False
    settings.verbosity = 1
    settings.use_jinja = True
    settings.enable_reasoning = 0
    if Path(weights).name.startswith("SmolLM3"):
        template = Path(__file__).with_name("smollm3.jinja")
        settings.chat_template = template.read_text(encoding="utf-8")

    server = xllamacpp.Server(settings)
    print(server.listening_address, file=to_parent, flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main(sys.argv[1])
