"""Load an MCP config written for any of the common hosts. Loading starts and reaches nothing."""

import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dotenv import dotenv_values

from workbook.errors import WorkbookError
from workbook.hosts.config.entries import ServerEntry, is_disabled, read_entry
from workbook.hosts.config.preview import describe_entry
from workbook.hosts.config.variables import Blanks, UnsetVariables, Variables
from workbook.hosts.lenient_json import LARGEST_BYTES, read_json

__all__ = ["Config", "ServerEntry", "UnsetVariables", "load_config", "parse_config"]

MOST_SERVERS = 100
LONGEST_NAME = 100
# An envFile is often the project's own .env. A server gets one of these only by naming it in "env".
MODEL_KEYS = ("GOOGLE_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY")


@dataclass(frozen=True)
class Config:
    source: str
    servers: dict[str, ServerEntry]
    disabled: list[str]

    def preview(self) -> list[dict[str, str]]:
        """A row for each server, safe to show: what connecting would run or reach."""
        return [
            {"server": name, "transport": entry.transport or "not stated", "target": entry.shown}
            for name, entry in self.servers.items()
        ]


def load_config(path: str | Path, variables: Variables | None = None) -> Config:
    """`variables` fill in ${BLANKS}, ahead of the built-in names and the environment."""
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_BYTES + 1)
    except OSError as error:
        raise WorkbookError(f"Could not read {path}: {error.strerror}.") from None
    folder = path.absolute().parent
    project = folder.parent if folder.name in (".vscode", ".cursor", ".gemini") else folder
    return parse_config(content, path.name, variables, project)


def parse_config(
    content: bytes, source: str, variables: Variables | None = None, folder: Path | None = None
) -> Config:
    """`source` names the config in errors. `folder` is ${workspaceFolder}, by default this one."""
    folder = folder or Path.cwd()
    document = read_json(content, source)
    if not isinstance(document, dict):
        raise WorkbookError(f'{source} should hold an object: {{"mcpServers": {{...}}}}.')
    section = document["mcp"] if isinstance(document.get("mcp"), dict) else {}
    if "servers" in section:
        document = document | section  # VS Code's settings.json
    blanks = Blanks(variables or {}, folder, document.get("inputs"))
    config = Config(source, {}, [])
    for name, written in _entries(document, source).items():
        try:
            _check_shape(name, written)
            if is_disabled(written) or _is_excluded(name, section):
                config.disabled.append(name)
                continue
            template = read_entry(name, written)
            entry = template.with_text(partial(blanks.fill, server=name))
            if not blanks.unset:
                shown = describe_entry(template.with_text(blanks.fill_public))
                config.servers[name] = replace(_completed(entry, folder), shown=shown)
        except ValueError as error:
            raise WorkbookError(f"{source}, server {name[:LONGEST_NAME]!r}: {error}") from None
    if blanks.unset:
        raise UnsetVariables(source, blanks.unset)
    if not config.servers:
        raise WorkbookError(f"{source}: every server is disabled ({', '.join(config.disabled)}).")
    return config


def _entries(document: dict[str, Any], source: str) -> dict[str, Any]:
    roots = [key for key in ("mcpServers", "servers") if key in document]
    entries = {} if roots else {key: value for key, value in document.items() if key != "$schema"}
    for root in roots:
        if not isinstance(document[root], dict):
            raise WorkbookError(f'{source}: "{root}" must be an object with a key for each server.')
        if twice := entries.keys() & document[root].keys():
            raise WorkbookError(f"{source}: the server {min(twice)!r} is listed twice.")
        entries |= document[root]
    if not entries:
        raise WorkbookError(f'{source} lists no servers. They go under "mcpServers".')
    if not roots and not any(map(_looks_like_a_server, entries.values())):
        raise WorkbookError(
            f'{source} has no "mcpServers" or "servers", and its entry '
            f'{next(iter(entries))[:LONGEST_NAME]!r} is not a server with a "command" or a "url".'
        )
    if len(entries) > MOST_SERVERS:
        raise WorkbookError(f"{source} has {len(entries)} servers. The limit is {MOST_SERVERS}.")
    return entries


def _looks_like_a_server(value: Any) -> bool:
    keys = {"command", "url", "serverUrl", "httpUrl", "transport"}
    return isinstance(value, dict) and not keys.isdisjoint(value)


def _is_excluded(name: str, section: dict[str, Any]) -> bool:
    """Gemini CLI switches servers off in lists beside the entries."""
    allowed, excluded = section.get("allowed"), section.get("excluded")
    if isinstance(excluded, list) and name in excluded:
        return True
    return isinstance(allowed, list) and bool(allowed) and name not in allowed


def _check_shape(name: str, written: Any) -> None:
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise ValueError(f"a name must have 1 to {LONGEST_NAME} printable characters.")
    if not isinstance(written, dict):
        raise ValueError('it must be an object with a "command" or a "url".')


def _completed(entry: ServerEntry, folder: Path) -> ServerEntry:
    """What can be checked or read only once the blanks are filled. No error repeats a value."""
    if entry.transport != "stdio":
        if not _is_web_address(entry.url):
            raise ValueError("its URL must look like http://HOST:PORT/PATH or https://HOST/PATH.")
        for name, value in entry.headers.items():
            if not re.fullmatch(r"[\w.-]+\n[ -~]*", f"{name}\n{value}", re.ASCII):
                raise ValueError(f"the header {name!r} has a character that HTTP does not allow.")
        return entry
    cwd = entry.cwd and str(folder / _from_home(entry.cwd))
    saved = _read_env_file(folder / _from_home(entry.env_file)) if entry.env_file else {}
    return replace(entry, cwd=cwd, env=saved | entry.env)


def _from_home(path: str) -> Path:
    return Path.home() / path[2:] if path[:2] in ("~", "~/", "~\\") else Path(path)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _read_env_file(path: Path) -> dict[str, str]:
    try:
        if not path.is_file() or path.stat().st_size > LARGEST_BYTES:
            raise ValueError(f'its "envFile", {str(path)!r}, is missing or too large.')
        saved = dotenv_values(path, encoding="utf-8-sig", interpolate=False)
    except OSError, UnicodeDecodeError:
        raise ValueError(f'its "envFile", {str(path)!r}, cannot be read as UTF-8 text.') from None
    return {
        key: value for key, value in saved.items() if value is not None and key not in MODEL_KEYS
    }
