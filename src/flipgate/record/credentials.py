"""The credentials that a recording knows of, so that none of them reaches a trace."""

import functools
import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote

_SECRET_NAME = re.compile(r"(?i)secret|passw(?:or)?d|api[_-]?key|(?:^|[_-])token(?:$|[_-])|token$")
_PERHAPS_SECRET_NAME = re.compile(r"(?i)(?:^|[_-])(?:key|pass|pwd|credentials?|pat|auth)$")
_ABOUT_A_SECRET = re.compile(r"(?i)[_-](?:file|path|dir|name|env|type|limit|enabled|header|endpoint|url)$")
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_SHORTEST = 8  # A shorter value is more likely a setting, and too common to replace inside other text.


def is_secret(name: str, value: str) -> bool:
    """Whether a variable, flag or header holds a credential. SORT_KEY=created_at and TOKEN_FILE do not."""
    if _SECRET_NAME.search(name):
        return not _ABOUT_A_SECRET.search(name)
    is_path = value.startswith(("/", ".")) and os.path.exists(value)  # noqa: PTH110  (Path raises on a long name.)
    return bool(_PERHAPS_SECRET_NAME.search(name)) and not re.fullmatch(r"[a-z_]+", value) and not is_path


def in_environment() -> set[str]:
    """The values of variables whose names say that they are secret, and the passwords in addresses."""
    return {secret for name, value in os.environ.copy().items() for secret in _in_variable(name, value)}


@functools.lru_cache(maxsize=4096)
def _in_variable(name: str, value: str) -> list[str]:
    found = [value.strip()] if is_secret(name, value) else _URL_PASSWORD.findall(value)
    return [secret for secret in found if len(secret) >= _SHORTEST]


def spellings(secrets: Iterable[str]) -> set[str]:
    """Each secret, also as an address, JSON text or Python's repr would hold it."""
    plain = {secret.encode("utf-8", "replace").decode() for secret in secrets if secret}
    return {form for text in plain for form in (text, quote(text, safe=""), json.dumps(text)[1:-1], repr(text)[1:-1])}
