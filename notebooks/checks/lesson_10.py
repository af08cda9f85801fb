import json
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import streamlit as st
from streamlit.testing.v1 import AppTest

from workbook import course
from workbook.checking import exercise, expect, require


def _open(page: Any, argument: Any) -> AppTest:
    tab = AppTest.from_function(page, args=(argument,), default_timeout=15).run()
    _lines(tab)
    return tab


def _lines(tab: AppTest) -> list[str]:
    errors = [error.message for error in tab.exception]
    require("the page raised an error", not errors, "no error", errors)
    return [text.value for text in tab.text]


def _send(tab: AppTest, message: str) -> None:
    _lines(tab.chat_input[0].set_value(message).run())


@exercise(hint="Call place_order inside the `if`, and keep what it returns.")
async def one_call(page: Any) -> None:
    calls = []

    def place_order(order: str) -> str:
        calls.append(order)
        return f"{order} is order {len(calls)}"

    tab = _open(page, place_order)
    for number, message in enumerate(["tea", "soup", "soup"]):
        _send(tab, message)
        tab.toggle[0].set_value(number % 2 == 0).run()
    expect(
        "after three messages and three clicks, the calls are wrong", calls, ["tea", "soup", "soup"]
    )
    wanted = ["tea is order 1", "soup is order 2", "soup is order 3"]
    expect("the page does not show each result", _lines(tab), wanted)


@exercise(hint="Cache the servers, and keep the history in st.session_state.")
async def two_tabs(page: Any) -> None:
    started = []

    def start_servers() -> SimpleNamespace:
        started.append(SimpleNamespace(answer=str.upper))
        return started[-1]

    st.cache_resource.clear()  # as when the app starts
    first, second = _open(page, start_servers), _open(page, start_servers)
    for tab, message in [(first, "one"), (second, "two"), (first, "three")]:
        _send(tab, message)
    expect("with two tabs, the number of sets of servers is wrong", len(started), 1)
    expect("the first tab's history is wrong", _lines(first), ["ONE", "THREE"])
    expect("the second tab's history is wrong", _lines(second.run()), ["TWO"])


@exercise(hint="Catch ValueError for each file, then test for a dict whose format is 1.")
async def one_bad_file(load_all: Any) -> None:
    whole = {"format": 1, "history": ["Grüße"]}
    files = {
        "a.json": json.dumps(whole).encode(),
        "cut.json": b'{"format": 1, "hist',
        "junk.json": b"\x80\x81\x82",
        "list.json": b"[1]",
        "newer.json": b'{"format": 2}',
        "unnumbered.json": b"{}",
        "z.json": json.dumps(whole).encode(),
    }
    with TemporaryDirectory(dir=course.lesson_folder()) as name:
        folder = Path(name)
        for file, content in files.items():
            (folder / file).write_bytes(content)
        good, bad = load_all(folder)
        left = {path.name: path.read_bytes() for path in folder.iterdir()}
    expect("the good conversations are wrong", good, {"a.json": whole, "z.json": whole})
    expect("the list of bad files is wrong", sorted(bad), sorted(files.keys() - good.keys()))
    expect("a file was changed or removed", left, files)
