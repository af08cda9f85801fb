"""The local model's file: one that the learner has, or one fetched from Hugging Face, once."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
lazy from huggingface_hub import constants, hf_hub_download, snapshot_download

from workbook.base import course
from workbook.errors import WorkbookError, describe
lazy from workbook.gateway.local.convert import convert

CACHE = user_cache_path("mcp-a2a-workbook", appauthor=False)
READY = "ggml-org/SmolLM3-3B-GGUF/SmolLM3-Q4_K_M.gguf"
ORIGINAL = "HuggingFaceTB/SmolLM3-3B"
CONVERTED = "SmolLM3-3B-Q4_0.gguf"
ON_THE_HUB = re.compile(r"(\w[\w.+-]*/){2,}\w[\w.+-]*\.gguf")
REFUSALS = (401, 403, 404, 410, 451)


class DownloadError(WorkbookError):
    pass


class _Refused(DownloadError):
    pass


def on_disk(name: str) -> Path | None:
    """For `local`, `local:FILE.gguf` or `local:OWNER/REPO/FILE.gguf`. None if it can be fetched."""
    own = course.home() / Path(name).expanduser()
    if name and not own.is_file() and not ON_THE_HUB.fullmatch(name):
        raise WorkbookError(
            f"There is no file {own}. Name a .gguf file that you have, "
            "or one on Hugging Face as local:OWNER/REPO/FILE.gguf."
        )
    places = [own, CACHE / name] if name else [CACHE / CONVERTED, CACHE / READY]
    return next(filter(Path.is_file, places), None)


def weights_for(name: str) -> Path:
    if found := on_disk(name):
        return found
    if name:
        return _once(CACHE / name, lambda: _download(name))
    try:
        return _once(CACHE / READY, lambda: _download(READY, " (1.9 GB)"))
    except _Refused:
        print("The hub refused that file.", flush=True)
    return _once(CACHE / CONVERTED, _download_and_convert)


def _once(path: Path, make: Callable[[], None]) -> Path:
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with FileLock(CACHE / "fetch.lock"):
            if not path.exists():
                make()
    return path


def _download(name: str, size: str = "") -> None:
    owner, project, file = name.split("/", 2)
    print(f"Fetching {name}{size} from Hugging Face, once.", flush=True)
    folder = CACHE / owner / project
    _from_hub(name, lambda: hf_hub_download(f"{owner}/{project}", file, local_dir=folder))


def _download_and_convert() -> None:
    print(f"Fetching {ORIGINAL} (6.2 GB), once. It takes a minute to shrink to 1.9 GB.", flush=True)
    download = CACHE / "download"  # kept after a failure, so that the next try resumes
    wanted = ["*.safetensors", "*.json"]
    _from_hub(
        ORIGINAL, lambda: snapshot_download(ORIGINAL, allow_patterns=wanted, local_dir=download)
    )
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        convert(download, Path(scratch, CONVERTED))
        Path(scratch, CONVERTED).replace(CACHE / CONVERTED)
        download.rename(Path(scratch, "spent"))


def _from_hub(name: str, fetch: Callable[[], object]) -> None:
    constants.HF_HUB_DISABLE_TELEMETRY = True
    # Mirrors set this to years to mean no limit, and the HTTP client overflows on that.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
    try:
        fetch()
    except Exception as error:
        answers = (getattr(cause, "response", None) for cause in (error, error.__cause__))
        status = next((answer.status_code for answer in answers if answer is not None), None)
        if status in REFUSALS:
            raise _Refused(
                f"Hugging Face answered {status} for {name}. Check the name. "
                "A gated model needs HF_TOKEN in the environment."
            ) from error
        raise DownloadError(
            f"Could not download {name} ({describe(error)}). "
            "Try again, or name a model that you have: local:FILE.gguf."
        ) from error
