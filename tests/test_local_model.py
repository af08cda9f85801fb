import os
import secrets

import pytest
from google import genai

from workbook import setup


@pytest.mark.slow
def test_the_local_model_calls_a_tool_for_a_prompt_that_nobody_recorded(lesson):
    pytest.importorskip("xllamacpp", reason="needs: uv sync --extra local")
    from workbook.gateway.local import DownloadError

    os.environ["WORKBOOK_MODEL"] = "local"
    try:
        setup("test")
    except DownloadError as error:
        pytest.skip(str(error))

    def parcel_status(number: int) -> str:
        """Look up where a parcel is."""
        raise AssertionError("the test makes no calls")

    number = 1000 + secrets.randbelow(9000)
    config = {"tools": [parcel_status], "automatic_function_calling": {"disable": True}}
    with genai.Client() as client:
        reply = client.models.generate_content(
            model=lesson.model, contents=f"Look up parcel number {number}.", config=config
        )
    assert reply.model_version == "SmolLM3-3B-Q4_0"
    calls = [(call.name, call.args) for call in reply.function_calls]
    assert calls == [("parcel_status", {"number": number})]
