"""What the app did, and what its stdio servers wrote to standard error."""

import logging

import streamlit as st

from workbook.base import course
from workbook.base.screen import printable
from workbook.base.secrets.masking import mask

OWN_LOG = "chat_app.events"

log = logging.getLogger("chat_app")
log.setLevel(logging.INFO)


def log_panel(programs: list[str]) -> None:
    name = st.selectbox(
        "Log of", [OWN_LOG, *programs], format_func=lambda name: name.replace(OWN_LOG, "the app")
    )
    text = printable(mask(course.log_tail(name, 40)))
    st.code(text or "Nothing yet.", language=None, wrap_lines=True)
