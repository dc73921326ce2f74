"""A draft copies arguments into a file that is committed, so it masks more than the settings ask for."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from flipgate.gate.engine import Engine
from flipgate.suite.task import listed
from flipgate.trace.model import Trace
from flipgate.trace.redact import Redactor

_SECRET_KEY = re.compile(
    rb'"((?:[\w-]{0,40}?(?:password|passwd|passphrase|secret|(?:api|private|secret|access)[_-]?key'
    rb'|(?:access|auth|refresh|api|bearer|session)[_-]?token))|token|authorization|cookie|cvv|cvc)\\*"\s*:',
    re.IGNORECASE,
)


def secret_keys(traces: Iterable[Trace]) -> list[str]:
    """The keys in these runs whose names say that they hold a secret."""
    return sorted({key.decode().lower() for trace in traces for key in _SECRET_KEY.findall(trace.line)})


def wary_redactor(engine: Engine, traces: Iterable[Trace]) -> Redactor:
    """The suite's redactor, which also masks the values under those keys."""
    if not (keys := secret_keys(traces)):
        return engine.redactor
    settings = engine.suite.settings
    wider = replace(settings, redact=replace(settings.redact, keys=[*listed(settings.redact.keys), *keys]))
    return Engine(replace(engine.suite, settings=wider), engine.kinds).redactor
