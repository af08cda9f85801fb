"""Make the live model that a choice names. Each is imported only when it is chosen."""

from workbook.base import proxies
from workbook.errors import WorkbookError
from workbook.gateway.conversation import Model
from workbook.gateway.options import Choice
lazy from workbook.gateway.local import extra, model, weights
lazy from workbook.gateway.providers import ollama_api
lazy from workbook.gateway.providers.endpoint import Endpoint
lazy from workbook.gateway.providers.gemini_api import ADDRESS, GeminiAPI
lazy from workbook.gateway.providers.openai_api import AnthropicModel, OpenAIModel
lazy from workbook.gateway.you.seats import you


def live_model(
    choice: Choice, earlier_names: set[str]
) -> tuple[str, Model | None, GeminiAPI | None]:
    """Its name, and then either the model or Google's API."""
    match choice.kind:
        case "replay":
            return "", None, None
        case "you":
            return "you", you, None
        case "local":
            extra.require()
            file = weights.weights_for(choice.name)
            return file.stem, model.model_for(file), None
        case "gemini":
            url = choice.settings.get("GOOGLE_GEMINI_BASE_URL", ADDRESS)
            endpoint = _endpoint(choice._replace(name=choice.gemini_name), url)
            return endpoint.name, None, GeminiAPI(endpoint, earlier_names)
        case "ollama":
            tokens = choice.settings.get("OLLAMA_CONTEXT_LENGTH", str(ollama_api.CONTEXT_TOKENS))
            if not tokens.isdecimal():
                raise WorkbookError(f"OLLAMA_CONTEXT_LENGTH is {tokens!r}. Set it to a number.")
            url = ollama_api.address(choice.settings.get("OLLAMA_HOST", ""))
            return choice.name, ollama_api.OllamaModel(_endpoint(choice, url), int(tokens)), None

    if choice.kind == "anthropic":
        root = choice.settings.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com")
        url = root.rstrip("/").removesuffix("/v1") + "/v1"
        return choice.name, AnthropicModel(_endpoint(choice, url)), None
    url = choice.settings.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
    return choice.name, OpenAIModel(_endpoint(choice, url)), None


def _endpoint(choice: Choice, url: str) -> Endpoint:
    if not url.startswith(("http://", "https://")):
        raise WorkbookError(f"The address of {choice.kind} must start with http:// or https://.")
    if (schemes := proxies.unusable(choice.settings)) and not proxies.is_loopback(url):
        raise WorkbookError(
            f"{schemes[0].upper()}_PROXY names a kind of proxy that Python's clients cannot use. "
            f"They take {', '.join(proxies.USABLE)}."
        )
    return Endpoint(choice.kind, url, choice.name, choice.key)
