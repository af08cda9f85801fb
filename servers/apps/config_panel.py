"""Choose MCP servers. An upload stays in memory, and nothing in it runs until it is confirmed."""

from hashlib import sha256

import streamlit as st

from drawing import fault, literal, plain
from shared_servers import SharedServers
from workbook.base import course
from workbook.errors import WorkbookError
from workbook.hosts.config import Config, UnsetVariables, parse_config

SAMPLE = "data/configs/arithmetic_and_terminal.json"
MOST_BLANKS = 20


def server_list(servers: SharedServers) -> None:
    for row in servers.pool.status():
        failed = row["server"] in servers.pool.failures
        state = ":red-badge[down]" if failed else f":green-badge[tools: {row['tools']}]"
        st.markdown(f"{literal(row['server'])} :gray-badge[{row['transport']}] {state}")
        if failed:
            plain(row["state"])
    if servers.pool.failures:
        st.button("Try again", on_click=servers.retry)


def offered_config(servers: SharedServers) -> tuple[str, bytes] | None:
    """The name and content of the upload, or of the sample while there are no servers."""
    key = f"upload {st.session_state.setdefault('uploads', 0)}"
    if upload := st.file_uploader("Upload an MCP config", key=key):
        return upload.name, upload.getvalue()
    if servers.pool.config.servers:
        return None
    sample = course.materials() / SAMPLE
    return f"the course's sample, {sample.name}", sample.read_bytes()


def confirm(servers: SharedServers, name: str, content: bytes) -> None:
    # The keys are this file's own, so a click or a secret meant for one file never goes to another.
    digest = sha256(content).hexdigest()
    try:
        config = _with_blanks_filled(name, content, digest)
    except WorkbookError as error:
        return fault(str(error))
    with st.container(border=True):
        st.markdown(f"**Start the servers in {literal(name)}?**")
        st.caption("A stdio server is a program that runs as you. Read each line before you agree.")
        for row in config.preview():
            st.markdown(f"{literal(row['server'])} :gray-badge[{row['transport']}]")
            st.code(row["target"], language=None, wrap_lines=True)
        with st.container(horizontal=True):
            agreed = st.button("Start these servers", type="primary", key=f"start {digest}")
            if servers.pool.config.servers:
                st.button("Keep the present ones", on_click=_forget_upload)
    if agreed:
        with st.spinner("Connecting to the servers"):
            servers.use(config)
        _forget_upload()
        st.rerun()


def _with_blanks_filled(name: str, content: bytes, digest: str) -> Config:
    try:
        return parse_config(content, name)
    except UnsetVariables as unset:
        typed = {
            blank: st.text_input(literal(blank), type="password", key=f"{blank} {digest}")
            for blank in unset.names[:MOST_BLANKS]
        }
    return parse_config(content, name, {blank: value for blank, value in typed.items() if value})


def _forget_upload() -> None:
    st.session_state.uploads += 1  # a widget with a new key starts empty
