"""The app's one set of MCP servers, which every rerun and every browser tab shares."""

import asyncio
import os

import streamlit as st

import background
from app_log import log
from workbook.hosts.config import Config, load_config
from workbook.hosts.servers import ServerPool


class Servers:
    def __init__(self) -> None:
        self.config = Config("", {}, [])
        self.pool = ServerPool(self.config)
        self._changing = asyncio.Lock()

    def use(self, config: Config) -> None:
        """Stop the present servers and connect to these."""
        background.start(self._use(config)).result()

    def retry(self) -> None:
        background.start(self.pool.connect()).result()

    def close(self) -> None:
        background.start(self.pool.close()).result()

    async def _use(self, config: Config) -> None:
        async with self._changing:
            pool = ServerPool(config)
            await self.pool.close()
            self.config, self.pool = config, await pool.connect()
        for row in pool.status():
            log.info("%(server)s (%(transport)s): %(state)s", row)


@st.cache_resource(on_release=Servers.close, show_spinner="Connecting to the servers")
def shared_servers() -> Servers:
    servers = Servers()
    path = os.environ.get("CHAT_CONFIG")
    servers.use(load_config(path) if path else servers.config)
    return servers
