"""SmolLM3-3B on the learner's own CPU: fetched once, started on the first unrecorded prompt."""

import json
import secrets
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from workbook import course, lifeline
from workbook.errors import WorkbookError, describe
from workbook.gateway.conversation import Conversation, GatewayError, Part, joined
from workbook.gateway.openai_api import OpenAIModel

NAME = "SmolLM3-3B"
REPOSITORY = f"HuggingFaceTB/{NAME}"
CACHE = user_cache_path("mcp-a2a-workbook", appauthor=False)
WEIGHTS = CACHE / f"{NAME}-Q4_0.gguf"
COSTS = (
    f"Fetching {NAME}, once: a 6.2 GB download, then a minute to shrink it to the 1.9 GB that is "
    "kept. It runs in about 4 GB of memory, and on two cores takes 4 to 30 s for each turn."
)


class DownloadError(WorkbookError):
    pass


def require_extra() -> None:
    if not all(map(find_spec, ("xllamacpp", "gguf", "huggingface_hub"))):
        raise WorkbookError(
            "WORKBOOK_MODEL=local needs the optional packages. In the course's folder, run\n"
            '  uv sync --extra local      (or: pip install -e ".[local]")'
        )


def weights_at(name: str) -> Path:
    path = course.root() / Path(name).expanduser()
    if not path.is_file():
        raise WorkbookError(f"WORKBOOK_MODEL names {path}, but there is no such file.")
    return path


def fetch() -> Path:
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "fetch.lock"):
        if not WEIGHTS.exists():
            print(COSTS, flush=True)
            _download_and_convert()
    return WEIGHTS


def _download_and_convert() -> None:
    from huggingface_hub import constants, snapshot_download

    from workbook.gateway.convert import convert

    constants.HF_HUB_DISABLE_TELEMETRY = True
    download = CACHE / "download"  # kept after a failure, so that the next try resumes
    try:
        snapshot_download(
            REPOSITORY, allow_patterns=["*.safetensors", "*.json"], local_dir=download
        )
    except Exception as error:
        raise DownloadError(
            f"Could not download {REPOSITORY} ({describe(error)}). "
            "Try again, or set WORKBOOK_MODEL=local:FILE.gguf to a model that you have."
        ) from error
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        convert(download, Path(scratch, WEIGHTS.name))
        Path(scratch, WEIGHTS.name).replace(WEIGHTS)
        download.rename(Path(scratch, "spent"))


def with_untagged_calls(parts: Iterator[Part], tools: set[str]) -> Iterator[Part]:
    """A small model often gives a call the wrong tags or none, and it then arrives as text."""
    first = next(parts, {"text": ""})
    if not first.get("text", "").startswith(("{", "<")):
        yield from chain([first], parts)
        return
    for part in joined([first, *parts]):
        try:
            written = json.loads(
                part["text"].strip().removeprefix("<tools>").removesuffix("</tools>")
            )
            is_call = written["name"] in tools and isinstance(written["arguments"], dict)
        except (ValueError, KeyError, TypeError):
            is_call = False
        yield {"call": written["name"], "args": written["arguments"]} if is_call else part


class LocalModel:
    def __init__(self, weights: Path) -> None:
        self._weights = weights
        self._running: tuple[subprocess.Popen[bytes], OpenAIModel] | None = None
        self._starting = threading.Lock()

    def __call__(self, conversation: Conversation) -> Iterator[Part]:
        CACHE.mkdir(parents=True, exist_ok=True)
        # One answer uses every core, and two at once take far longer than one after the other.
        with FileLock(CACHE / "answer.lock"):
            tools = {tool["name"] for tool in conversation["tools"]}
            if conversation["options"].get("tool_choice") == "required":
                # It may not stop before it calls, and can ramble for minutes instead.
                options = {"max_tokens": 256} | conversation["options"]
                conversation = conversation | {"options": options}
            yield from with_untagged_calls(self._endpoint()(conversation), tools)

    def _endpoint(self) -> OpenAIModel:
        with self._starting:
            if not self._running or self._running[0].poll() is not None:
                self._running = self._start()
            return self._running[1]

    def _start(self) -> tuple[subprocess.Popen[bytes], OpenAIModel]:
        key = secrets.token_hex()
        with course.log_file("local-model").open("wb") as log:
            process = lifeline.spawn(
                "workbook.gateway.llama", str(self._weights), stdout=subprocess.PIPE, stderr=log
            )
        assert process.stdin and process.stdout
        process.stdin.write(f"{key}\n".encode())
        address = process.stdout.readline().decode().strip()
        if not address:
            raise GatewayError(
                f"The local model did not start:\n{course.log_tail('local-model', 6)}"
            )
        defaults = {"temperature": 0, "max_tokens": 1024}
        return process, OpenAIModel(f"{address}/v1", self._weights.stem, key, defaults)


model_for = cache(LocalModel)
"""Setting up again must not load a second copy."""
