"""Recognise the values of the learner's own secret settings, in any process of a lesson.

A relay has none of the kernel's variables, and must not be given them. So the lesson's processes
share a file of fingerprints: each secret's first letters, its length and its hash.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from workbook.base.secrets.shapes import MASK, PASSWORD_IN_URL, SCHEME, names_a_secret

FOLDER = "WORKBOOK_WIRE"  # the variable that names the wire log's folder
SHORTEST = 8  # a shorter value would be found in ordinary words
OPENING = 3


class Fingerprint(NamedTuple):
    opening: str
    length: int
    digest: str


_known: frozenset[Fingerprint] = frozenset()  # replaced, never changed: threads read it
_in_file: frozenset[Fingerprint] = frozenset()
_file_read = ("", 0)


def remember(settings: Mapping[str, str]) -> None:
    """Note the secrets among these variables or headers."""
    global _known
    spellings = {each for secret in _secrets_in(settings) for each in _spellings(secret)}
    found = {Fingerprint(each[:OPENING], len(each), _digest(each)) for each in spellings}
    _known |= found
    if (file := _read_shared()) and (new := found - _in_file):
        with suppress(OSError), open(file, "ab", opener=for_owner_only) as shared:
            shared.write("".join(json.dumps(each) + "\n" for each in new).encode())


def hide(text: str) -> str:
    _read_shared()
    present = [each for each in _known if each.opening in text]
    for opening, length, digest in sorted(present, key=lambda each: -each.length):
        place = text.find(opening)
        while 0 <= place <= len(text) - length:
            if _digest(candidate := text[place : place + length]) == digest:
                text = text.replace(candidate, MASK)
                break
            place = text.find(opening, place + 1)
    return text


def for_owner_only(path: str, flags: int) -> int:
    """An `opener` for a file that other accounts must not read."""
    return os.open(path, flags, 0o600)


def _secrets_in(settings: Mapping[str, str]) -> Iterator[str]:
    for name, value in settings.items():
        secrets = [found["password"] for found in PASSWORD_IN_URL.finditer(value)]
        if names_a_secret(name) and not os.path.exists(value):  # a key's file is not the key
            secrets.append(re.sub(f"^{SCHEME}", "", value.strip()))
        yield from (secret for secret in secrets if len(secret) >= SHORTEST)


def _spellings(secret: str) -> set[str]:
    """As it is, in a URL, in JSON, and in JSON inside JSON."""
    from urllib.parse import quote, quote_plus, unquote

    forms = {secret, unquote(secret)}
    for _ in range(2):
        forms |= {json.dumps(f, ensure_ascii=each)[1:-1] for f in forms for each in (True, False)}
    return forms | {encode(secret, safe="", errors="replace") for encode in (quote, quote_plus)}


def _digest(text: str) -> str:
    from hashlib import sha256  # not at the top, where every relay's start would wait for it

    return sha256(text.encode(errors="replace")).hexdigest()


def _read_shared() -> str:
    """Take in what other processes have added. Returns the file's path, if there is a lesson."""
    global _known, _in_file, _file_read
    if not (folder := os.environ.get(FOLDER)):
        return ""
    file = f"{folder}/secrets"
    try:
        if (state := (file, os.stat(file).st_size)) != _file_read:
            with open(file, "rb") as lines:
                whole = (line for line in lines if line.endswith(b"\n"))
                _in_file = frozenset(Fingerprint(*json.loads(line)) for line in whole)
            _known, _file_read = _known | _in_file, state
    except OSError, ValueError:
        _in_file = frozenset()
    return file
