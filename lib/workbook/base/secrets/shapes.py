"""What the name of a secret looks like, and what its value looks like."""

import re
from functools import lru_cache

MASK = "•••"
SCHEME = r"(?i:Bearer|Basic|Token|DPoP) "

# Every secret's name holds one of these. Text with no clue skips the slower patterns.
NAME_CLUES = (
    *("key", "token", "secret", "pass", "pwd", "credential"),
    *("auth", "cookie", "_pat", "verifier", "assertion"),
)

_SECRET_WORD = re.compile(
    r".*(password|passwd|passphrase|secret|token|(api|access|private)key)"
    r"|credentials?|authorization|cookie"
)
_ONLY_AFTER_A_WORD = {"key", "keys", "pass", "pwd", "pat", "auth", "verifier", "assertion"}
_HARMLESS_NAME = re.compile(
    "(next|(next )?(page|progress|continuation|stop)) token"
    "|(public|primary|foreign|sort|cache|partition|idempotency|issue|project) keys?"
)
_HARMLESS_ENDING = re.compile(
    "(endpoint|url|uri|type|name|file|path|dir|id|method|server|header|scheme|count|limit)s?"
    "|supported|length|size|hint|format|timeout|seconds|at|in|required|usage|command|cmd"
)

PASSWORD_IN_URL = re.compile(r"""(://[^\s/:@"]{0,200}:)(?P<password>[^\s/"]{1,500})(?=@)""")
# Each clue is text that every match holds.
VALUES = {
    "-----BEGIN": r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[^-]|-(?!----))*+"
    r"(?:-----END [A-Z ]*-----)?",
    "earer ": r"(?<=[Bb]earer )[\w.~+/-]{16,}=*",
    "eyJ": r"(?<![\w-])eyJ[\w-]+\.[\w-]+\.[\w-]*",
    "AIza": r"\bAIza[\w-]{20,}",
    "ya29.": r"\bya29\.[\w.-]{20,}",
    "GOCSPX-": r"\bGOCSPX-[\w-]{20,}",
    "sk-": r"\bsk-[\w-]{20,}",
    "k_": r"\b(?:[sr]k_(?:live|test)|gsk)_\w{16,}",
    "gh": r"\bgh[pousr]_\w{20,}",
    "_pat_": r"\bgithub_pat_\w{20,}",
    "glpat-": r"\bglpat-[\w-]{20,}",
    "xox": r"\bxox[a-z]-[\w-]{10,}",
    "IA": r"\bA[KS]IA[A-Z0-9]{16}\b",
    "hf_": r"\bhf_[A-Za-z0-9]{30,}",
    "npm_": r"\bnpm_[A-Za-z0-9]{30,}",
    "pypi-": r"\bpypi-[\w-]{50,}",
    "hooks.slack": r"(?<=hooks\.slack\.com/services/)[\w/]+",
}


@lru_cache(maxsize=4096)
def names_a_secret(name: str) -> bool:
    """True of OPENAI_API_KEY, dbPassword and x-api-key. Not of pageToken or token_endpoint."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    if not words or _HARMLESS_ENDING.fullmatch(words[-1]):
        return False
    is_secret = any(map(_SECRET_WORD.fullmatch, words)) or _ONLY_AFTER_A_WORD & set(words[1:])
    return bool(is_secret) and not _HARMLESS_NAME.fullmatch(" ".join(words))
