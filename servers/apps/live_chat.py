"""A conversation that answers in the background, so that a rerun neither stops nor repeats it."""

import asyncio
from concurrent.futures import Future
from functools import cached_property

import background
from app_log import log
from saved_chats import SavedChat
from shared_servers import SharedServers
from transcript import Agent, Entry, Transcript, Turn
from workbook.base.secrets.masking import mask
from workbook.errors import WorkbookError, describe
from workbook.gateway.advice import why_an_agent_failed
from workbook.hosts.agent_chat import AgentChat
from workbook.hosts.events import Status, ToolResult
from workbook.hosts.tool_chat import ToolChat


class LiveChat:
    def __init__(
        self, servers: SharedServers, transcript: Transcript, file: SavedChat | None = None
    ) -> None:
        self.transcript = transcript
        self._servers = servers
        self._file = file or SavedChat()
        self._answers: list[Future[None]] = []
        self._one_at_a_time = asyncio.Lock()

    @cached_property
    def chat(self) -> ToolChat | AgentChat:
        agent, saved = self.transcript.agent, self.transcript.chat
        if agent:
            return AgentChat(agent.url, saved=saved, advice=why_an_agent_failed)
        chat = ToolChat(self._servers.pool)
        if saved is not None:
            chat.restore(saved)
        return chat

    @property
    def unanswered(self) -> int:
        return sum(not answer.done() for answer in self._answers)

    def ask(self, prompt: str) -> None:
        """Returns at once. The answer grows in the transcript."""
        turn = Turn(prompt=prompt)
        self.transcript.turns.append(turn)
        self._answers.append(background.start(self._answer(turn)))

    def stop(self) -> None:
        for answer in reversed(self._answers):
            answer.cancel()
        background.start(self._settle()).result()

    async def _settle(self) -> None:
        async with self._one_at_a_time:
            pass

    async def _answer(self, turn: Turn) -> None:
        try:
            async with self._one_at_a_time:
                await self._follow(turn)
        except asyncio.CancelledError:
            turn.entries.append(Entry(kind="error", text="Stopped."))
        except Exception as error:
            text = mask(describe(error))
            unexpected = not isinstance(error, WorkbookError)
            log.error("No answer: %s", text.partition("\n")[0], exc_info=unexpected)
            turn.entries.append(Entry(kind="error", text=text))
        try:
            self._file.write(self.transcript)
        except OSError as error:
            turn.entries.append(Entry(kind="error", text=f"Not saved: {describe(error)}"))

    async def _follow(self, turn: Turn) -> None:
        chat = self.chat
        if isinstance(chat, ToolChat):
            await chat.pool.refresh()
        try:
            async for event in chat.send(turn.prompt):
                turn.add(event)
                if isinstance(event, ToolResult):
                    log.info("Tool %s %s", event.name, "failed" if event.failed else "answered")
                elif isinstance(event, Status):
                    log.info("Status: %s", event.state)
        finally:
            self.transcript.chat = chat.save()


def meet(url: str) -> Agent:
    """Fetch the card of the agent at this URL."""
    card = background.start(AgentChat(url).card()).result()
    log.info("Fetched the card of %s", card.name)
    examples = [example for skill in card.skills for example in skill.examples]
    return Agent(url=url, name=card.name, description=card.description, examples=examples)
