"""A draft copies arguments into a file that is committed, so it masks more than the settings ask for."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from flipgate.gate.engine import Engine
from flipgate.suite.settings import Redact
from flipgate.suite.task import listed
from flipgate.trace.model import Trace
from flipgate.trace.redact import Redactor

_SECRET_KEY = re.compile(
    rb'"((?:[\w-]{0,40}?(?:password|passwd|passphrase|secret|(?:api|private|secret|access)[_-]?key'
    rb'|(?:access|auth|refresh|api|bearer|session)[_-]?token))|token|authorization|cookie|cvv|cvc)\\*"\s*:',
    re.IGNORECASE,
)
# What comes before a secret in a command or a URL, and the secret itself.
_VALUE = r"""(?:'[^'\n]+'|\\?"[^"$\n]+"|[^\s'"$;&|\\-][^\s;&|]*)"""
_IN_TEXT = (
    (r"(?:PASSWORD|PASSWD|SECRET|TOKEN|API_KEY|SECRET_KEY|ACCESS_KEY)=", _VALUE),
    (r"--(?:password|token|api-key|secret)[= ]", _VALUE),
    (r"://[^\s/:@]{0,100}:", r"[^\s/@]{1,200}(?=@)"),
)


def likely_secrets(traces: Sequence[Trace]) -> Redact:
    """The keys and patterns, of those whose names say that they hold a secret, that occur in these runs."""
    keys = {key.decode().lower() for trace in traces for key in _SECRET_KEY.findall(trace.line)}
    patterns = [
        rf"{before}\K{value}"
        for before, value in _IN_TEXT
        if any(re.search((before + value).encode(), trace.line) for trace in traces)
    ]
    return Redact(patterns=patterns, keys=sorted(keys))


def wary_redactor(engine: Engine, traces: Sequence[Trace]) -> Redactor:
    """The suite's redactor, which also masks those."""
    more, settings = likely_secrets(traces), engine.suite.settings
    if not more.keys and not more.patterns:
        return engine.redactor
    patterns, keys = ([*listed(getattr(settings.redact, key)), *getattr(more, key)] for key in ("patterns", "keys"))
    wider = replace(settings, redact=Redact(patterns=patterns, keys=keys))
    return Engine(replace(engine.suite, settings=wider), engine.kinds).redactor
