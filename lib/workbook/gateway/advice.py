"""Turn a model client's error into a short message that names the setting to change."""

import os
from contextlib import suppress
from typing import Any

from workbook.errors import first_cause
from workbook.gateway.core import PLACEHOLDER
from workbook.traffic.masking import mask

NEXT_STEPS = {
    401: "Check GOOGLE_API_KEY in .env.",
    403: "Check GOOGLE_API_KEY in .env.",
    404: "Models are retired often. Name a current one: WORKBOOK_MODEL=gemini:NAME.",
    429: "Your quota is used up for now. Wait, or set WORKBOOK_MODEL to replay or local.",
}


def advice_for(error: BaseException) -> str | None:
    """None unless the error is, or was caused by, a refusal from Gemini or the gateway."""
    cause: Any = first_cause(error)
    while cause and not any(
        kind.__module__ == "google.genai.errors" for kind in type(cause).__mro__
    ):
        cause = cause.__cause__
    if not hasattr(cause, "code"):
        return None
    said = mask(str(cause.message))
    if cause.status == "GATEWAY":
        return said
    step = NEXT_STEPS.get(401 if "API key" in said else cause.code, "")
    return f"Gemini answered {cause.code}: {said}\n{step}".strip()


async def first_miss(since: int) -> str | None:
    """The gateway's first miss after a reading of `time.perf_counter_ns`, from any process."""
    import httpx

    url, key = os.environ.get("GOOGLE_GEMINI_BASE_URL", ""), os.environ.get("GOOGLE_API_KEY", "")
    if not key.startswith(PLACEHOLDER):
        return None
    with suppress(httpx.HTTPError):
        async with httpx.AsyncClient(verify=False, trust_env=False) as client:  # plain loopback
            reply = await client.post(
                f"{url}/first-miss", json=since, headers={"x-goog-api-key": key}
            )
            miss: str | None = reply.raise_for_status().json()
            return miss
    return None
