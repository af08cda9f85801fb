"""The page. Streamlit runs this file from the top after every click, so it only draws."""

import time

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from config_panel import confirm
from drawing import draw_turn, fault, literal
from live_chat import LiveChat
from shared_servers import shared_servers
from sidebar import current_chat, sidebar
from suggestions import replaying, suggestions
from transcript import Turn
from workbook.errors import WorkbookError

REDRAW_SECONDS = 0.1
RECORDED = "Answers are replayed from recordings of a real model; the tools run for real. Try:"
NOT_RECORDED = (
    "Answers are replayed, and no recording goes on from here. Start a new conversation with the "
    "sample's servers, or choose a live model with `WORKBOOK_MODEL`."
)


def conversation(chat: LiveChat, tools: list[str]) -> None:
    st.chat_input("Your message", key="message", on_submit=lambda: send(chat))
    turns, from_agent = chat.transcript.turns, chat.transcript.agent is not None
    finished = len(turns) - chat.unanswered
    for turn in turns[:finished]:
        with st.container():  # as while it grew, or the browser clears the turn and rebuilds it
            draw_turn(turn, from_agent)
    if finished == len(turns):
        return offer(chat, tools)

    growing = [(turn, redraw(st.empty(), turn, from_agent)) for turn in turns[finished:]]
    st.button("Stop", on_click=chat.stop)
    while chat.unanswered:
        time.sleep(REDRAW_SECONDS)
        for turn, place in growing:
            redraw(place, turn, from_agent)
    st.rerun()


def redraw(place: DeltaGenerator, turn: Turn, from_agent: bool) -> DeltaGenerator:
    with place.container():
        draw_turn(turn, from_agent)
    return place


def send(chat: LiveChat) -> None:
    if prompt := (st.session_state.message or "").strip():
        chat.ask(prompt)


def offer(chat: LiveChat, tools: list[str]) -> None:
    prompts = suggestions(chat.transcript, tools)
    if replaying() and not chat.transcript.agent:
        st.caption(RECORDED if prompts else NOT_RECORDED)
    with st.container(horizontal=True):
        for number, prompt in enumerate(prompts):
            st.button(literal(prompt), key=f"try {number}", on_click=chat.ask, args=(prompt,))


def page() -> None:
    servers = shared_servers()
    with st.sidebar:
        offered = sidebar(servers)
    with st.container():  # always there, so that what follows keeps its place between reruns
        if offered:
            confirm(servers, *offered)
    if chat := current_chat():
        conversation(chat, list(servers.pool.tools))
    else:
        st.info("Give the URL of a running A2A agent. `workbook capstone` starts one.")


st.set_page_config(page_title="Workbook chat")
try:
    page()
except WorkbookError as error:
    fault(str(error))
