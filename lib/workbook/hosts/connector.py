"""Send one agent a message, and follow its task until it ends or asks a question."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import Any, cast

import httpx
from a2a.client import Client, ClientConfig, ClientFactory
from a2a.helpers import new_text_message
from a2a.types import (
    AgentCard,
    CancelTaskRequest,
    Message,
    Role,
    SendMessageRequest,
    StreamResponse,
)
from a2a.utils.errors import A2AError, TaskNotFoundError
from google.protobuf.json_format import MessageToDict, ParseError

from workbook.errors import WorkbookError
from workbook.hosts.agent_http import Headers, client_for
from workbook.hosts.agent_replies import BUSY, WAITING, Reply, Thread
from workbook.hosts.discovery import BINDINGS, connection_fault, usable_interfaces
from workbook.hosts.events import Event
from workbook.hosts.limits import Limits

CHAIN = "delegatedBy"
"""The key, in a message's metadata, of the list of agents that the request has passed through."""
TIMEOUT_FACTOR = 0.8  # each hop waits less, so the agent nearest a silent one is first to name it
CANCEL_SECONDS = 2.0


class Connector:
    """One for each agent, shared by all users. What belongs to a conversation is in its Thread."""

    def __init__(self, card: AgentCard, headers: Headers | None = None) -> None:
        self.card = card
        self.url = usable_interfaces(card)[0].url
        self._headers = headers

    async def send(
        self, text: str, thread: Thread, chain: Sequence[str] = ()
    ) -> AsyncGenerator[Event]:
        """Ends with a Status that is completed or asks for something. All else is an error."""
        message = new_text_message(text, role=Role.ROLE_USER)
        message.context_id, message.task_id = thread.context_id, thread.task_id
        if chain:
            message.metadata[CHAIN] = list(chain)
        seconds = Limits.read().WORKBOOK_AGENT_TIMEOUT * TIMEOUT_FACTOR ** len(chain)
        reply = Reply(thread)

        async with client_for(self.url, self._headers) as http:
            config = ClientConfig(httpx_client=http, supported_protocol_bindings=BINDINGS)
            client = ClientFactory(config).create(self.card)
            stream = client.send_message(SendMessageRequest(message=message))
            try:
                async with aclosing(cast(AsyncGenerator[StreamResponse], stream)) as responses:
                    while (response := await _next(responses, seconds)) is not None:
                        for event in reply.read(response):
                            yield event
                        if response.HasField("status_update") and reply.state not in BUSY:
                            break
            except (TimeoutError, asyncio.CancelledError, GeneratorExit) as error:
                await _cancel(client, reply.task_id)  # nobody is waiting for its work any more
                reply.state = "canceled"
                reply.finish()
                if not isinstance(error, TimeoutError):
                    raise
                cause = (
                    f"said nothing for {seconds:g} s. To wait longer, set WORKBOOK_AGENT_TIMEOUT."
                )
                raise self._error(cause) from None
            except (A2AError, ParseError, ValueError) as error:
                raise self._error(_explain(error, reply)) from None

        status = reply.finish()
        if status.state in BUSY:
            raise self._error(f"stopped answering while its task was still {status.state}.")
        if status.state not in ("completed", *WAITING):
            ended = "failed" if status.state == "failed" else f"left the task {status.state}"
            raise WorkbookError(f"{self.card.name} {ended}: {status.text or 'it gave no reason.'}")
        yield status

    def _error(self, cause: str) -> WorkbookError:
        return WorkbookError(f"{self.card.name} at {self.url} {cause}")


def chain_of(message: Message | None) -> list[str]:
    chain = MessageToDict(message.metadata).get(CHAIN) if message else None
    return [str(name) for name in chain] if isinstance(chain, list) else []


async def _next(responses: AsyncGenerator[StreamResponse], seconds: float) -> Any:
    async with asyncio.timeout(seconds):
        return await anext(responses, None)


async def _cancel(client: Client, task_id: str) -> None:
    if task_id:
        with suppress(A2AError, ParseError, TimeoutError):
            await asyncio.wait_for(
                client.cancel_task(CancelTaskRequest(id=task_id)), CANCEL_SECONDS
            )


def _explain(error: Exception, reply: Reply) -> str:
    """After a fault of the network or of credentials, a waiting task can still be answered."""
    cause = error.__cause__
    if isinstance(cause, httpx.HTTPStatusError):
        return f"answered HTTP {cause.response.status_code} {cause.response.reason_phrase}."
    if isinstance(cause, httpx.HTTPError):
        return connection_fault(cause)
    reply.state = "failed"
    reply.finish()
    if isinstance(error, TaskNotFoundError):
        return "no longer has the task that asked the question. Make the request again."
    return f"gave an error: {str(error)[:300]}"
