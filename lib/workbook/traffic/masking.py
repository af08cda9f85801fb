"""Take credentials out of a message before it is written anywhere."""

import re

MASK = "•••"
_FIELD = (
    r"(?:(?:access|refresh|id|auth|bearer|api)[_-]?)?token|(?:client[_-]?)?secret|password"
    r"|api[_-]?key|credentials?|authorization|code_verifier|client_assertion"
)
_HEADER = re.compile("authorization|cookie|token|secret|password|key", re.IGNORECASE)
_SHAPES = [
    # A JSON field, and the same inside a JSON string, as a tool's text result often is.
    re.compile(rf'("(?:{_FIELD})"\s*:\s*")(?:[^"\\]|\\.)+', re.IGNORECASE),
    re.compile(rf'(\\"(?:{_FIELD})\\"\s*:\s*\\")(?:[^"\\]|\\[^"])+', re.IGNORECASE),
    # A query or a form, an environment listing, and credentials known by their look.
    re.compile(rf'((?:^|[?&])(?:{_FIELD}|key|code)=)[^&\s"\\]+', re.IGNORECASE),
    re.compile(r'(_(?:KEY|TOKEN|SECRET|PASSWORD)=)[^\s"\\]+'),
    re.compile(r"(Bearer )[\w.~+/-]{16,}=*|\beyJ[\w-]+\.[\w-]+\.[\w-]*|\b(?:AIza|sk-)[\w-]{20,}"),
]
_CLUES: tuple[str, ...] = (
    "token",
    "secret",
    "password",
    "key",
    "credential",
    "authorization",
    "code",
    "assertion",
)
_CLUES += ("bearer ", "eyj", "aiza", "sk-")


def mask(text: str) -> str:
    lower = text.lower()
    if any(map(lower.__contains__, _CLUES)):  # most messages skip the patterns
        for shape in _SHAPES:
            text = shape.sub(rf"\g<1>{MASK}", text)
    return text


def mask_header(name: str, value: str) -> str:
    if not _HEADER.search(name):
        return mask(value)
    scheme = re.match(r"(Bearer|Basic|DPoP) ", value, re.IGNORECASE)
    return (scheme[0] if scheme else "") + MASK
