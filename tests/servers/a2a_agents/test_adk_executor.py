"""What an ADK agent's callers learn of its model's errors."""

import os

import pytest
from google.adk.agents import LlmAgent
from google.adk.models import Gemini

from adk_executor import AdkExecutor
from support.gemini_mock import GeminiMock, refusal
from task_executor import Guarded
from workbook.checking.agent_trials import client_of, sent

SAID = "Consumer 'api_key:the-whole-key' has been suspended."


@pytest.mark.parametrize(("public", "is_shown"), [("", False), ("GATEWAY", False), ("NO", True)])
async def test_a_providers_words_reach_a_caller_only_with_the_public_status(public, is_shown):
    os.environ["PUBLIC_MODEL_STATUS"] = public
    detail = {"@type": "type.googleapis.com/google.rpc.LocalizedMessage", "message": SAID}
    with GeminiMock(refusal(403, SAID, detail)) as mock:
        agent = LlmAgent(name="tested", model=Gemini(client=mock.client()))
        async with client_of(Guarded(AdkExecutor(agent))) as client:
            reason = (await sent(client, "Hello")).status.message.parts[0].text
    assert reason == SAID if is_shown else reason.startswith("The model refused with 403 NO.")
