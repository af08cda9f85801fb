"""The local model: its download on a mock hub, its planner on a scripted engine, and for real."""

import hashlib
import json
import os
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from google import genai

from workbook import WorkbookError, setup
from workbook.gateway.local import weights
from workbook.gateway.local.planner import Planner


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.lstrip("/").replace("/resolve/main", "")
        self.server.asked.append(name)
        self.send_response(self.server.statuses.get(name, 200))
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(name.encode()).hexdigest())
        self.send_header("Content-Length", str(len(name)))
        self.end_headers()
        return name

    def do_GET(self):
        self.wfile.write(self.do_HEAD().encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    constants = pytest.importorskip("huggingface_hub.constants", reason="needs the local extra")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.statuses = [], {}
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(weights, "CACHE", tmp_path)
        convert = (tmp_path / weights.CONVERTED).touch
        monkeypatch.setattr(weights, "_download_and_convert", convert)
        yield server
        server.shutdown()


@pytest.mark.parametrize("name", ["", "some-one/a.model-GGUF/small/m-Q4_K_M.gguf"])
def test_a_ready_file_is_fetched_once(hub, name):
    assert weights.weights_for(name).read_text() == (name or weights.READY)
    hub.asked.clear()
    assert weights.weights_for(name).is_file() and not hub.asked


def test_the_large_weights_are_converted_only_after_a_refusal(hub):
    hub.statuses[weights.READY] = 400
    with pytest.raises(weights.DownloadError, match="Could not download"):
        weights.weights_for("")
    hub.statuses[weights.READY] = 403
    assert weights.weights_for("").name == weights.CONVERTED


def test_a_wrong_name_is_explained(hub):
    hub.statuses["a/b/c.gguf"] = 404
    with pytest.raises(WorkbookError, match="404 for a/b/c.gguf"):
        weights.weights_for("a/b/c.gguf")
    for name in ("mine.gguf", "a/../../c.gguf"):
        with pytest.raises(WorkbookError, match="There is no file"):
            weights.weights_for(name)


class Engine:
    """Writes the given pieces in turn, and keeps how each was started and limited."""

    def __init__(self, *pieces):
        self.pieces, self.asked = list(pieces), []

    def write(self, messages, start, **limits):
        self.asked.append((messages, start, limits))
        yield self.pieces.pop(0)


def tool(name, argument):
    schema = {"type": "object", "properties": {argument: {"type": "string"}}}
    return {"name": name, "description": "", "parameters": schema}


def talk(*turns):
    tools = [tool("find", "name"), tool("drop", "item_id")]
    roles = ["user", "model"] * len(turns)
    turns = [{"role": role, "parts": [part]} for role, part in zip(roles, turns, strict=False)]
    return {"system": "", "tools": tools, "options": {}, "turns": turns}


ASK = {"text": "Drop the kite."}
FIND = {"call": "find", "args": {"name": "kite"}}
PLAN = "- find it -> find\n- drop it -> drop\n- tell -> reply"


def test_a_plan_is_kept_from_the_client_and_put_back_for_the_next_turn():
    engine = Engine(PLAN, '{"name": "kite"}', " drop it -> drop", '{"item_id": "K7"}')
    planner = Planner(engine)
    assert list(planner(talk(ASK))) == [FIND]
    [call] = planner(talk(ASK, FIND, {"result": "find", "value": {"output": "K7"}}))
    assert call == {"call": "drop", "args": {"item_id": "K7"}}
    messages, start, _ = engine.asked[2]
    assert PLAN in messages[-2]["content"] and messages[-1]["content"] == "Result: K7"
    assert start == "Next:" and engine.asked[3][2]["json_schema"]["additionalProperties"] is False


def test_a_guessed_id_is_never_sent():
    guess = ["- drop it -> drop\n- tell -> reply", '{"item_id": "123"}']
    engine = Engine(*guess, "- find it -> find\n- tell -> reply", '{"name": "kite"}')
    assert list(Planner(engine)(talk(ASK))) == [FIND]
    assert "item_id" in engine.asked[2][1]


def test_an_error_brings_a_new_plan_and_the_same_call_is_not_repeated():
    engine = Engine(PLAN, '{"name": "kite"}', "- tell -> reply", " There is no kite.")
    reply = Planner(engine)(talk(ASK, FIND, {"result": "find", "value": {"error": "down"}}))
    assert list(reply) == [{"text": "There is no kite."}]
    assert engine.asked[0][1].endswith("Plan:\n")


def first_call(description, request, *pieces):
    engine = Engine("- do it -> work\n- tell -> reply", *pieces)
    tools = [tool("work", "value") | {"description": description}]
    [call] = Planner(engine)(talk({"text": request}) | {"tools": tools})
    assert not engine.pieces
    return call["args"]["value"]


def test_a_code_is_asked_for_again_unless_the_user_gave_it():
    described = "Pay in a currency, such as USD."
    assert first_call(described, "Pay in yen.", '{"value": "USD"}', 'JPY"') == "JPY"
    assert first_call(described, "Pay in CHF.", '{"value": "CHF"}') == "CHF"


@pytest.mark.parametrize(
    ("written", "offered", "sent"),
    [
        ("echo it's > a", 'echo "it\'s" > a', 'echo "it\'s" > a'),
        ("echo 'hi > a", "echo 'hi > a'", "echo 'hi > a"),  # which would succeed and write nothing
    ],
)
def test_an_unclosed_quote_is_mended_only_if_the_command_ends_the_same(written, offered, sent):
    arguments = json.dumps({"value": written})
    assert first_call("Run a bash command.", "Write it.", arguments, offered) == sent


def test_the_answer_follows_a_reminder_of_the_instruction_and_of_a_failure():
    engine = Engine("- tell -> reply", " Non.")
    failed = talk(ASK, FIND, {"result": "find", "value": {"error": "down"}})
    list(Planner(engine)(failed | {"system": "Be a shop. " * 30 + "Answer in French. No jokes."}))
    assert "instructions: Answer in French.\nThe call of find failed." in engine.asked[-1][1]


@pytest.mark.slow
def test_the_local_model_does_a_job_of_two_steps_that_nobody_recorded(lesson):
    pytest.importorskip("xllamacpp", reason="needs: uv sync --extra local")
    os.environ["WORKBOOK_MODEL"] = "local"
    try:
        setup("test")
    except weights.DownloadError as error:
        pytest.skip(f"Could not download: {error}")
    parcel, held = 1000 + secrets.randbelow(9000), []

    def find_parcel(customer: str) -> int:
        """Get the number of a customer's parcel."""
        return parcel

    def hold_parcel(number: int) -> str:
        """Keep a parcel at the depot."""
        held.append(number)
        return "OK"

    with genai.Client() as client:
        chat = client.chats.create(model=lesson.model, config={"tools": [find_parcel, hold_parcel]})
        reply = chat.send_message("Keep Rosa's parcel at the depot.")
    assert reply.model_version.startswith("SmolLM3") and held == [parcel]
