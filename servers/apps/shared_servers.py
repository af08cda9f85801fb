"""The app's one set of MCP servers, which every rerun and every browser tab shares."""

import os

import streamlit as st

import background
from app_log import log
from workbook.hosts.config import Config, load_config
from workbook.hosts.servers import ServerPool


class SharedServers:
    """A pool, for the page's code, which cannot await."""

    def __init__(self) -> None:
        self.pool = ServerPool(Config("", {}, []))

    def use(self, config: Config) -> None:
        self.close()  # first: a program that is started again may need what it holds
        background.start(self.pool.replace(config)).result()
        for row in self.pool.status():
            log.info("%(server)s (%(transport)s): %(state)s", row)

    def retry(self) -> None:
        background.start(self.pool.connect()).result()

    def close(self) -> None:
        background.start(self.pool.close()).result()


@st.cache_resource(on_release=SharedServers.close, show_spinner="Connecting to the servers")
def shared_servers() -> SharedServers:
    servers = SharedServers()
    path = os.environ.get("CHAT_CONFIG")
    servers.use(load_config(path) if path else servers.pool.config)
    return servers
