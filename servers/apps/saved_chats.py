"""Conversations on disk: a JSON file each, in the `conversations` folder under work/."""

import json
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from uuid import uuid4

from pydantic import ValidationError

from transcript import FORMAT, Transcript
from workbook.base import course
from workbook.base.keeping import write_whole
from workbook.errors import WorkbookError, describe


class SavedChat:
    """One conversation's file."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or _new_path()
        self._seen = b""

    def read(self) -> Transcript:
        try:
            self._seen = self.path.read_bytes()
            document = json.loads(self._seen)
            if document["format"] != FORMAT:
                raise WorkbookError(
                    f"{self.path.name} has format {document['format']}, and this app reads "
                    f"format {FORMAT}. Upgrade the workbook."
                )
            return Transcript.model_validate(document, strict=True)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            cause = describe(error)
        raise WorkbookError(f"{self.path.name} is damaged, and was left as it is. {cause}")

    def write(self, transcript: Transcript) -> None:
        with suppress(FileNotFoundError):
            if self.path.read_bytes() != self._seen:  # another tab went on with it: keep both
                self.path = _new_path()
        content = json.dumps(transcript.model_dump(), indent=1).encode()
        write_whole(self.path, content)
        self._seen = content


def folder() -> Path:
    return course.private_folder(course.lesson_name(), "conversations")  # for every kernel


def listing() -> tuple[dict[Path, str], list[str]]:
    """Each readable file with its title, newest first, and what is wrong with the others."""
    titles, faults = {}, []
    for path in sorted(folder().glob("*.json"), reverse=True):
        try:
            titles[path] = _title(path, path.stat().st_mtime_ns)
        except (WorkbookError, OSError) as error:
            faults.append(describe(error))
    return titles, faults


@lru_cache(maxsize=10_000)  # the list is drawn on every rerun
def _title(path: Path, modified: int) -> str:
    turns = SavedChat(path).read().turns
    when = datetime.fromtimestamp(modified / 1e9)
    return f"{turns[0].prompt[:60] if turns else 'Empty'} ({when:%d %b %H:%M:%S})"


def _new_path() -> Path:
    return folder() / f"{datetime.now():%Y%m%d-%H%M%S}-{uuid4().hex[:8]}.json"
