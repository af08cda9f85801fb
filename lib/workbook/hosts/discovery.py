"""From a registry of URLs to the agents' cards, and the cause for each that gave none."""

import asyncio
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import httpx
from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard, AgentInterface
from google.protobuf.json_format import ParseError

from workbook.base.proxies import is_loopback
from workbook.errors import WorkbookError
from workbook.hosts.agent_http import Headers, client_for
from workbook.hosts.lenient_json import read_json
from workbook.hosts.limits import Limits

CARD_PATH = "/.well-known/agent-card.json"
OLD_CARD_PATH = "/.well-known/agent.json"
BINDINGS = ["JSONRPC", "HTTP+JSON"]
VERSIONS = re.compile(r"(1\.\d+|0\.3)(\.\d+)?")  # the SDK's client also speaks 0.3
LARGEST_CARD = 1_000_000
LARGEST_REGISTRY = 200  # each takes a socket at once, and macOS allows a process 256


class Unreachable(WorkbookError):
    """An entry that gave no usable card."""

    def __init__(self, url: str, cause: str) -> None:
        self.url = re.sub(r"(?<=//)[^/]*@", "", url)  # without a password
        self.cause = cause
        super().__init__(f"{self.url} {cause}")


@dataclass(frozen=True)
class Roster:
    cards: dict[str, AgentCard]
    """By name, in the registry's order. A second agent of one name becomes `name_2`."""
    unreachable: list[Unreachable]

    @classmethod
    def of(cls, results: Iterable[AgentCard | Unreachable]) -> Roster:
        roster = cls({}, [])
        for result in results:
            if isinstance(result, Unreachable):
                roster.unreachable.append(result)
            elif result not in roster.cards.values():  # one agent may be listed under two URLs
                name, number = result.name, 1
                while name in roster.cards:
                    name = f"{result.name}_{(number := number + 1)}"
                roster.cards[name] = result
        return roster


def read_registry(path: Path) -> list[str]:
    example = 'A registry is a JSON list of URLs, such as ["http://127.0.0.1:10000"].'
    try:
        entries = read_json(path.read_bytes(), str(path))
    except OSError as error:
        raise WorkbookError(f"{path} cannot be read: {error.strerror}. {example}") from None
    if not isinstance(entries, list):
        raise WorkbookError(f"{path} does not hold a list. {example}")
    if len(entries) > LARGEST_REGISTRY:
        raise WorkbookError(f"{path} has {len(entries)} entries. The limit is {LARGEST_REGISTRY}.")
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, str):
            raise WorkbookError(f"Entry {number} of {path} is not a string. {example}")
    return list(dict.fromkeys(entry.strip() for entry in entries))


def base_url(pasted: str) -> str:
    """An agent's address, from any of the forms in which people paste it."""
    text = re.split("[?#]", pasted.strip())[0]
    try:
        if "://" not in text:
            text = f"{'http' if is_loopback(f'http://{text}') else 'https'}://{text}"
        url = httpx.URL(text)
        valid = url.scheme in ("http", "https") and re.fullmatch(rb"[\w.:-]+", url.raw_host)
        if valid and url.host and 0 <= (url.port or 0) < 2**16:
            return re.sub(r"(/|/\.well-known/agent(-card)?\.json)+$", "", str(url))
    except httpx.InvalidURL, ValueError:
        pass
    raise Unreachable(repr(pasted), "is not an http or https URL.")


async def fetch_card(url: str, headers: Headers | None = None) -> AgentCard:
    """The card of the agent at `url`. Raises Unreachable."""
    base, seconds = base_url(url), Limits.read().WORKBOOK_CARD_TIMEOUT
    tried = base + CARD_PATH
    try:
        async with asyncio.timeout(seconds), client_for(base, headers) as http:
            status, body = await _get(http, tried)
            if status == 404 and (await _get(http, base + OLD_CARD_PATH))[0] == 200:
                cause = f"is missing, but {OLD_CARD_PATH} is there: the agent predates A2A 0.3."
                raise Unreachable(tried, cause)
    except TimeoutError:
        cause = f"gave no answer in {seconds:g} s. To wait longer, set WORKBOOK_CARD_TIMEOUT."
        raise Unreachable(tried, cause) from None
    except httpx.HTTPError as error:
        raise Unreachable(tried, connection_fault(error)) from None
    if status != 200:
        raise Unreachable(tried, f"answered HTTP {status} {httpx.codes.get_reason_phrase(status)}.")
    return _parse(tried, body)


async def try_card(url: str, headers: Headers | None = None) -> AgentCard | Unreachable:
    try:
        return await fetch_card(url, headers)
    except Unreachable as failure:
        return failure


async def discover(urls: Iterable[str], headers: Headers | None = None) -> Roster:
    """Fetch every card at once, so that all the silent agents together cost one timeout."""
    return Roster.of(await asyncio.gather(*(try_card(url, headers) for url in urls)))


def usable_interfaces(card: AgentCard) -> list[AgentInterface]:
    return [
        interface
        for interface in card.supported_interfaces
        if interface.protocol_binding in BINDINGS
        and VERSIONS.fullmatch(interface.protocol_version or "1.0")
    ]


def connection_fault(error: httpx.HTTPError) -> str:
    if isinstance(error, httpx.ConnectError):
        return f"cannot be reached ({error}). Is the agent running?"
    return f"broke off the connection ({type(error).__name__})."


async def _get(http: httpx.AsyncClient, url: str) -> tuple[int, bytes]:
    body = bytearray()
    async with http.stream("GET", url) as response:
        if response.has_redirect_location:  # following it could take our headers to another host
            raise Unreachable(url, f"has moved to {response.headers['location']}. Use that URL.")
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > LARGEST_CARD:
                raise Unreachable(url, f"sent more than {LARGEST_CARD:,} bytes, a card's limit.")
    return response.status_code, bytes(body)


def _parse(url: str, body: bytes) -> AgentCard:
    try:
        card = parse_agent_card(json.loads(body))
    except ValueError, RecursionError:
        raise Unreachable(url, "is not JSON. Is this an A2A agent's address?") from None
    except ParseError as error:
        raise Unreachable(url, f"is not a valid card: {str(error)[:200]}") from None
    if not card.name or not card.supported_interfaces:
        raise Unreachable(url, "is not a valid card: it needs a name and supportedInterfaces.")
    if not usable_interfaces(card):
        offered = (f"{i.protocol_binding} {i.protocol_version}" for i in card.supported_interfaces)
        wanted = f"A2A 1.0 or 0.3, over {' or '.join(BINDINGS)}"
        raise Unreachable(url, f"offers only {', '.join(offered)}. This client speaks {wanted}.")
    for interface in usable_interfaces(card):
        try:
            base_url(interface.url)
        except Unreachable as failure:
            raise Unreachable(url, f"is not a valid card: {failure}") from None
    return card
