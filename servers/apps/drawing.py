"""Draw what others wrote. Most of Streamlit reads its text as Markdown, labels included."""

import re

import streamlit as st

from transcript import Entry, Turn
from workbook.base.screen import printable

SHOWN_CHARACTERS = 20_000
TALL = 1500
HEADINGS = {
    "call": ":blue-badge[tool call]",
    "result": ":green-badge[result]",
    "failure": ":red-badge[tool failed]",
    "artifact": ":violet-badge[artifact]",
}


def literal(text: str) -> str:
    """One line for a label, with each character that Markdown could act on escaped."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", " ".join(printable(text).split())[:200])


def plain(text: str) -> None:
    st.text(printable(text))


def model_answer(text: str) -> None:
    """As Markdown, unless it could hold an image: a browser fetches those with no click."""
    if "![" in text:
        st.text(text)
    else:
        st.markdown(text)


def fault(text: str) -> None:
    with st.container(border=True, gap="xsmall"):
        st.badge("problem", color="red")
        plain(text)


def draw_turn(turn: Turn, from_agent: bool) -> None:
    with st.chat_message("user"):
        plain(turn.prompt)
    with st.chat_message("assistant"), st.container(gap="xsmall"):
        for entry in list(turn.entries):
            _draw_entry(entry, from_agent)


def _draw_entry(entry: Entry, from_agent: bool) -> None:
    text = printable(entry.text)
    if entry.kind in HEADINGS:
        if len(text) > SHOWN_CHARACTERS:
            text = f"{text[:SHOWN_CHARACTERS]}\n[The rest is in the saved conversation.]"
        st.markdown(f"{HEADINGS[entry.kind]} {literal(entry.title)}")
        st.code(text, language=None, wrap_lines=True, height=300 if text[TALL:] else "content")
    elif entry.kind in ("status", "question"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.badge(literal(entry.title), color="gray" if entry.kind == "status" else "orange")
            st.text(text)
    elif entry.kind == "error":
        fault(text)
    elif from_agent:
        st.text(text)
    else:
        model_answer(text)
