"""A running notebook cell as a seat. The gateway's thread asks, while the cell waits for it."""

from contextvars import copy_context
from typing import Any

import zmq

from workbook.base import course
from workbook.base.screen import printable
from workbook.gateway.conversation import GatewayError

POLL_MILLISECONDS = 20


class Cell:
    """Made as the cell starts. `input()` would do, but nothing could stop it when the cell ends."""

    def __init__(self, kernel: Any) -> None:
        self.is_running = True
        self._kernel, self._context = kernel, copy_context()
        self._request, self._frontend = kernel.get_parent("shell"), kernel._parent_ident["shell"]

    def show(self, text: str) -> None:
        self._context.copy().run(_print, printable(course.presentable(text)))

    def ask(self, question: str) -> str:
        if not self._request["content"].get("allow_stdin"):
            raise GatewayError(
                "You are the model, but this notebook is being run with nobody to ask.\n"
                "Run it in JupyterLab, or choose another model."
            )
        socket, session = self._kernel.stdin_socket, self._kernel.session
        while socket.poll(0, zmq.POLLIN):  # an answer to a question that was given up
            socket.recv_multipart()
        content = {"prompt": printable(question), "password": False}
        if self.is_running:
            session.send(socket, "input_request", content, self._request, ident=self._frontend)
        while self.is_running:
            if socket.poll(POLL_MILLISECONDS, zmq.POLLIN):
                return str(session.recv(socket)[1]["content"]["value"])
        raise GatewayError("The cell ended before you had taken the model's turn.")


def _print(text: str) -> None:
    print(text, flush=True)
