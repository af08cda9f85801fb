"""The one setting that says where an agent keeps what it knows: AGENT_DATABASE.

unset or memory                      in the process, and lost with it
sqlite:///path/to/agents.db          a file, for the replicas on one machine
postgresql://user@host:5432/name     a server, for replicas anywhere
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import TYPE_CHECKING

from filelock import AsyncFileLock
from sqlalchemy import Column, Integer, MetaData, Table, func, make_url, select
from sqlalchemy.exc import ArgumentError
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

if TYPE_CHECKING:
    from google.adk.sessions import BaseSessionService

FORMAT = 1
SQLITE_WAIT_SECONDS = 30
SCHEMA_LOCK = 0xA2A  # any number, so long as every replica uses the same

tables = MetaData()
stored_format = Table("agent_format", tables, Column("format", Integer, primary_key=True))


class StorageError(Exception):
    """The database cannot be used, and the message says why."""


@cache
def database() -> AsyncEngine | None:
    """This process's connections to AGENT_DATABASE, or None for memory."""
    setting = os.environ.get("AGENT_DATABASE") or "memory"
    return None if setting == "memory" else engine_for(setting)


def engine_for(setting: str) -> AsyncEngine:
    # The setting may hold a password, so the message does not repeat it.
    advice = "AGENT_DATABASE must be memory, sqlite:///FILE or postgresql://USER@HOST/NAME."
    try:
        url = make_url(setting)
    except (ArgumentError, ValueError):
        raise StorageError(advice) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return create_async_engine(
            url.set(drivername="postgresql+asyncpg"),
            pool_pre_ping=True,  # connections outlive a restart of the database
            connect_args={"timeout": 10},
        )
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return create_async_engine(
            url.set(drivername="sqlite+aiosqlite"), connect_args={"timeout": SQLITE_WAIT_SECONDS}
        )
    raise StorageError(advice)


@asynccontextmanager
async def creating_tables(engine: AsyncEngine) -> AsyncIterator[None]:
    """Check the format and create our tables. Replicas that start together take turns in here."""
    async with _one_at_a_time(engine):
        async with engine.begin() as connection:
            await connection.run_sync(stored_format.create, checkfirst=True)
            found = await connection.scalar(select(stored_format.c.format))
            if found is None:
                await connection.execute(stored_format.insert().values(format=FORMAT))
            elif found != FORMAT:
                raise StorageError(f"It holds format {found}; this agent reads format {FORMAT}.")
            await connection.run_sync(tables.create_all)
        yield


@asynccontextmanager
async def _one_at_a_time(engine: AsyncEngine) -> AsyncIterator[None]:
    if engine.dialect.name == "sqlite":
        async with AsyncFileLock(f"{engine.url.database}.lock"):
            async with engine.connect() as connection:
                await connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # readers never wait
            yield
    else:
        async with engine.begin() as connection:
            await connection.execute(select(func.pg_advisory_xact_lock(SCHEMA_LOCK)))
            yield


def session_service() -> "BaseSessionService":
    """Where an ADK runner keeps its conversations: beside the tasks."""
    from google.adk.sessions import DatabaseSessionService, InMemorySessionService

    engine = database()
    return DatabaseSessionService(db_engine=engine) if engine else InMemorySessionService()
