"""Turn a model client's error into a short message that says what to do next."""

import os
from contextlib import suppress
from typing import Any

lazy import httpx

from workbook.base.secrets.masking import mask
from workbook.errors import first_cause
from workbook.gateway.misses import MISS
from workbook.gateway.providers.endpoint import Endpoint
from workbook.gateway.server import SHARED, STATUS


def advice_for(error: BaseException) -> str | None:
    """None unless the error is, or was caused by, a refusal from Gemini or the gateway."""
    cause: Any = first_cause(error)
    while cause and not any(
        kind.__module__ == "google.genai.errors" for kind in type(cause).__mro__
    ):
        cause = cause.__cause__
    if not hasattr(cause, "code"):
        return None
    if cause.status == STATUS:
        return mask(str(cause.message))
    return str(Endpoint("gemini", "", "Gemini").refusal(cause.code, str(cause.message)))


async def why_an_agent_failed(error: Exception, since: int) -> str | None:
    """Our agents pass a miss on. For others we ask the gateway, if they share ours."""
    _, found, rest = str(error).partition(MISS)
    return found + rest or await first_failure(since)


async def first_failure(since: int) -> str | None:
    """The gateway's first after a reading of `time.perf_counter_ns`, from any process."""
    if not (url := os.environ.get(SHARED)):
        return None
    key = {"x-goog-api-key": os.environ.get("GOOGLE_API_KEY", "")}
    with suppress(httpx.HTTPError):
        async with httpx.AsyncClient(verify=False, trust_env=False) as client:  # plain loopback
            reply = await client.post(f"{url}/first-failure", json=since, headers=key)
            failure: str | None = reply.raise_for_status().json()
            return failure
    return None
