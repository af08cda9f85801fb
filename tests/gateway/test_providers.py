"""Hosted and self-hosted models, each on a mock of its API."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from google import genai
from google.genai import errors, types
from hypothesis import given, settings
from hypothesis import strategies as st

from support.gemini_mock import over_quota, refusal
from support.kernels import lesson_kernel
from support.openai_mock import OpenAIMock, call_deltas, schema_faults
from support.strict_gemini import KEY, StrictGemini
from workbook import WorkbookError
from workbook.base import proxies
from workbook.gateway.choice import shared_gateway, use_model
from workbook.gateway.conversation import GatewayError
from workbook.gateway.providers.ollama_api import address
from workbook.gateway.schemas import portable_parameters


def choose(model, **variables):
    os.environ.update(WORKBOOK_MODEL=model, **variables)
    use_model()


@pytest.fixture
def openai():
    with OpenAIMock() as mock:
        choose("openai:mock", OPENAI_BASE_URL=mock.url, OPENAI_API_KEY="my-own-key")
        yield mock
        assert not mock.faults


@pytest.fixture
def gemini():
    with StrictGemini() as mock:
        choose("gemini", GOOGLE_GEMINI_BASE_URL=mock.url, GOOGLE_API_KEY=KEY)
        yield mock
        assert not mock.faults


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def ask(prompt="Hello", stream=False, **config):
    with genai.Client() as client:
        chat = client.chats.create(model=os.environ["GEMINI_MODEL"], config=config)
        return list(chat.send_message_stream(prompt))[-1] if stream else chat.send_message(prompt)


def failure(**arguments):
    with pytest.raises(errors.APIError) as raised:
        ask(**arguments)
    return raised.value.message


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("provider", "ending", "words"),
    [
        ("openai", "length", "cut off"),
        ("openai", "content_filter", "content_filter"),
        ("openai", None, "broke off"),
        ("gemini", "MAX_TOKENS", "cut off"),
        ("gemini", "SAFETY", "SAFETY"),
        ("gemini", None, "broke off"),
    ],
)
def test_an_incomplete_answer_is_an_error(request, provider, ending, words, stream):
    request.getfixturevalue(provider).ending = ending
    assert words in failure(stream=stream)


def test_a_refusal_is_not_an_empty_answer(openai):
    openai.respond = lambda request: [{"refusal": "I can"}, {"refusal": "not help."}]
    assert "refused: I cannot help." in failure()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("provider", "ending"), [("openai", "length"), ("gemini", "MAX_TOKENS")])
def test_a_limit_that_the_request_set_is_reported_as_gemini_does(request, provider, ending, stream):
    request.getfixturevalue(provider).ending = ending
    assert ask(stream=stream, max_output_tokens=2).candidates[0].finish_reason == "MAX_TOKENS"


@pytest.mark.parametrize("stream", [False, True])
def test_what_a_provider_attached_goes_back_with_each_parallel_call(openai, stream):
    def respond(request):
        if request["messages"][-1]["role"] == "tool":
            return [{"content": "Done."}]
        first, second = call_deltas("add", {"a": 1, "b": 2}), call_deltas("add", {"a": 3, "b": 4})
        second[0]["tool_calls"][0] |= {"id": "other", "extra_content": {"signature": "s"}}
        return [{"reasoning_content": "Two "}, {"reasoning_content": "sums."}, *first, *second]

    openai.respond = respond
    ask(stream=stream, tools=[add])
    _, turn, *results = openai.requests[1]["messages"]
    assert turn["reasoning_content"] == "Two sums."
    assert turn["tool_calls"][1]["extra_content"] == {"signature": "s"}
    assert [(each["tool_call_id"], each["content"]) for each in results] == [
        ("call_add_0", '{"result": 3}'),
        ("other", '{"result": 7}'),
    ]


def test_a_conversation_goes_on_with_gemini_after_another_model_began_it(openai):
    with genai.Client() as client, StrictGemini() as gemini:
        chat = client.chats.create(model=os.environ["GEMINI_MODEL"], config={"tools": [add]})
        chat.send_message("Add.")
        gemini.takes_unsigned = True
        choose("gemini:gemini-9", GOOGLE_GEMINI_BASE_URL=gemini.url, GOOGLE_API_KEY=KEY)
        assert chat.send_message("Thanks.").text == "Hello."
    assert gemini.paths == ["/v1beta/models/gemini-9:generateContent"]


def test_the_rest_of_geminis_api_is_passed_on(gemini):
    with genai.Client() as client:
        assert [model.name for model in client.models.list()] == ["models/gemini-mock"]


AWKWARD = {
    "type": "object",
    "$defs": {"node": {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}},
    "properties": {
        "list": {"type": "array"},
        "pair": {"type": "array", "prefixItems": [{"type": "string"}, {"const": 1}]},
        "tree": {"$ref": "#/$defs/node"},
        "anything": True,
    },
    "oneOf": [{"properties": {"x": {"allOf": [{"type": "integer"}]}}}, {"required": ["list"]}],
}


@pytest.mark.parametrize("provider", ["openai", "gemini"])
def test_an_awkward_tool_is_accepted(request, provider):
    mock = request.getfixturevalue(provider)
    if provider == "openai":
        mock.respond = lambda asked: call_deltas(asked["tools"][0]["function"]["name"], {})
    tool = types.FunctionDeclaration(name="files.read", parameters_json_schema=AWKWARD)
    reply = ask(tools=[types.Tool(function_declarations=[tool])])
    assert (
        reply.text == "Hello."
        if provider == "gemini"
        else reply.function_calls[0].name == tool.name
    )


def _schemas(inner):
    several = st.lists(inner, min_size=1, max_size=2)
    return st.fixed_dictionaries(
        {},
        optional={
            "type": st.sampled_from(["array", "object", "string", ["array", "null"]]),
            "properties": st.dictionaries(st.sampled_from(["a", "$ref"]), inner, max_size=2),
            "items": inner,
            "$ref": st.sampled_from(["#", "#/properties/a", "#/nowhere", "other.json"]),
            **dict.fromkeys(["oneOf", "allOf", "prefixItems"], several),
        },
    )


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(_schemas(st.recursive(st.booleans(), _schemas, max_leaves=4)))
def test_any_schema_becomes_acceptable_or_is_refused_for_its_size(schema):
    try:
        assert not list(schema_faults(portable_parameters(schema)))
    except GatewayError as error:
        assert "5,000 parts" in str(error)


def test_anthropic_is_asked_for_json_through_a_tool():
    with OpenAIMock(lambda request: call_deltas("give_answer", {"answer": [1, 2]})) as mock:
        choose("anthropic:claude", ANTHROPIC_BASE_URL=mock.url, ANTHROPIC_API_KEY="sk-ant-mine")
        reply = ask(response_mime_type="application/json", response_schema=list[int])
    assert reply.parsed == [1, 2] and mock.requests[0]["key"] == "Bearer sk-ant-mine"


def test_each_status_has_its_own_advice_and_none_shows_the_key(openai):
    statuses = [400, 401, 402, 403, 404, 413, 429, 500]
    openai.refusals = [(s, "no, my-own-key", {"Retry-After": "900"}) for s in statuses]
    said = [failure().splitlines() for _ in statuses]
    assert len({advice for _, advice in said}) == len(statuses)
    assert "my-own-key" not in str(said) and "WORKBOOK_MODEL" not in str(said)


def test_a_short_rate_limit_is_waited_out_with_a_note_and_a_daily_one_is_not(gemini, monkeypatch):
    monkeypatch.setattr(shared_gateway(), "tell", (notes := []).append)
    gemini.refusals = [over_quota("0.05s")] * 2
    assert ask().text == "Hello." and len(notes) == 2 and "Waiting" in notes[0]
    gemini.refusals = [refusal(429, "Quota.", {"quotaId": "RequestsPerDay", "retryDelay": "1s"})]
    assert "replay=True" in failure() and len(notes) == 2


def test_recorded_prompts_need_not_spend_the_quota(gemini):
    choose("gemini", WORKBOOK_REPLAY="1")
    assert "replayed" in ask("In one sentence, what is JSON?").model_version and not gemini.paths
    assert ask("And YAML?").text == "Hello."


FRAMEWORKS = {
    "adk": "from google.adk.agents import LlmAgent\n"
    "from google.adk.runners import InMemoryRunner\n"
    "runner = InMemoryRunner(LlmAgent(name='a', model=lesson.model))\n"
    "(await runner.run_debug('Hi', quiet=True))[-1].content.parts[0].text",
    "langgraph": "from langchain.agents import create_agent\n"
    "await create_agent(f'google_genai:{lesson.model}').ainvoke({'messages': ['Hi']})",
}


def test_a_models_error_inside_a_framework_is_two_lines():
    with StrictGemini() as mock:
        os.environ.update(WORKBOOK_MODEL="gemini", GOOGLE_API_KEY=KEY)
        os.environ["GOOGLE_GEMINI_BASE_URL"] = mock.url
        with lesson_kernel() as kernel:
            for code in FRAMEWORKS.values():
                mock.refusals = [refusal(404, "It is retired.")]
                first, second = kernel.run(code).splitlines()
                assert "404: It is retired." in first and "gemini:NAME" in second


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":1234", "http://127.0.0.1:1234"),
        ("[::1]", "http://[::1]:11434"),
        ("::", "http://[::1]:11434"),
        (" 'box.lan' ", "http://box.lan:11434"),
        ("http://box.lan", "http://box.lan:80"),
        ("https://box.lan/ollama/", "https://box.lan:443/ollama"),
    ],
)
def test_every_form_of_ollama_host(host, url):
    assert address(host) == url


class Recorder(BaseHTTPRequestHandler):
    """Answers as Ollama does, whether it is asked directly or as a proxy."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append((self.path, request))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"message": {"content": "Hi."}}\n{"done_reason": "stop"}\n')

    def log_message(self, *args):
        pass


@pytest.fixture
def recorder():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.asked, server.place = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_ollama_is_told_never_to_drop_turns(recorder):
    choose("ollama:llama3.2:3b", OLLAMA_HOST=recorder.place)
    assert ask().text == "Hi."
    [(path, request)] = recorder.asked
    assert (path, request["model"], request["truncate"]) == ("/api/chat", "llama3.2:3b", False)
    assert request["options"]["num_ctx"] == 16384


def test_a_hosted_model_is_reached_through_the_systems_proxy_and_loopback_is_not(
    recorder, monkeypatch
):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    monkeypatch.setattr(proxies, "_system", lambda: {"http": recorder.place})
    choose("ollama:m", OLLAMA_HOST="models.invalid")
    assert ask().text == "Hi."
    assert [path for path, _ in recorder.asked] == ["http://models.invalid:11434/api/chat"]
    child = proxies.for_child({})
    assert "127.0.0.1" in child["NO_PROXY"] and recorder.place in child["HTTP_PROXY"]


def test_a_proxy_that_cannot_be_used_is_named_and_never_gone_round():
    with pytest.raises(WorkbookError, match="ALL_PROXY names a kind"):
        choose("ollama:m", OLLAMA_HOST="models.invalid", all_proxy="socks4://127.0.0.1:9")
