import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import streamlit as st
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.element_tree import Code, Markdown, Text

from workbook.base import course
from workbook.checking import exercise, expect, require


def _script(page, argument, raised):  # type: ignore[no-untyped-def]  # Streamlit copies its text
    try:
        page(argument)
    except Exception as error:
        raised.append(error)


class _Tab:
    def __init__(self, page: Any, argument: Any) -> None:
        self._raised: list[Exception] = []
        arguments = page, argument, self._raised
        self._app = AppTest.from_function(_script, args=arguments, default_timeout=15)
        self.rerun()

    def rerun(self) -> None:
        self._app.run()
        if self._raised:
            raise self._raised[0]

    def send(self, message: str) -> None:
        require("the page has nowhere to type", self._app.chat_input, "a chat input", "none")
        self._app.chat_input[0].set_value(message)
        self.rerun()

    def shown(self, pattern: str) -> list[str]:
        drawn = [each for each in self._app.main if isinstance(each, Text | Markdown | Code)]
        return re.findall(pattern, "\n".join(each.value for each in drawn))


@exercise(hint="Which lines run once for each message, and which run on every click?")
async def one_call(page: Any) -> None:
    calls, messages, result = [], ["tea", "soup", "soup"], r"\w+ is order \d+"

    def place_order(order: str) -> str:
        calls.append(order)
        return f"{order} is order {len(calls)}"

    st.cache_resource.clear()  # as when the app starts
    tab = _Tab(page, place_order)
    for message in messages:
        tab.send(message)
        tab.rerun()
    expect("after three messages and three clicks, the calls are wrong", calls, messages)
    wanted = ["tea is order 1", "soup is order 2", "soup is order 3"]
    expect("the page does not show each result", tab.shown(result), wanted)
    expect("a new tab shows another's results", _Tab(page, place_order).shown(result), [])


@exercise(hint="Find the row of the table for each of the two things.")
async def two_tabs(page: Any) -> None:
    started, answer = [], r"Answer to (\w+)"

    def start_servers() -> SimpleNamespace:
        started.append(SimpleNamespace(answer="Answer to {}".format))
        return started[-1]

    st.cache_resource.clear()
    first, second = _Tab(page, start_servers), _Tab(page, start_servers)
    for tab, message in [(first, "one"), (second, "two"), (first, "three")]:
        tab.send(message)
    second.rerun()
    expect("with two tabs, the number of sets of servers is wrong", len(started), 1)
    expect("the first tab's history is wrong", first.shown(answer), ["one", "three"])
    expect("the second tab's history is wrong", second.shown(answer), ["two"])

    st.cache_resource.clear()
    _Tab(page, start_servers)
    hint = "A real page runs from its first line each time, so a global variable keeps nothing."
    require("the servers outlived the app", len(started) == 2, "a new start", "none", hint)


@exercise(hint="A file can fail to be read, to be parsed, or to be what you expect.")
async def one_bad_file(load_all: Any) -> None:
    whole = {"format": 1, "history": ["Grüße"]}
    files = {
        "a.json": json.dumps(whole).encode(),
        "cut.json": b'{"format": 1, "hist',
        "junk.json": b"\x80\x81\x82",
        "empty.json": b"",
        "list.json": b"[1]",
        "newer.json": b'{"format": 12}',
        "null.json": b"null",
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
