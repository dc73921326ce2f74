"""Maximum one-to-one matching of expected calls with the calls that were made."""

from collections import deque
from collections.abc import Callable, Sequence

from flipgate.jsonvalue import Json
from flipgate.rules.patterns import Keys, Matcher, compile_pattern
from flipgate.rules.selectors import compile_name, is_glob
from flipgate.trace.calls import Call
from flipgate.trace.secrets import MARK

_FEW = 24  # Up to this many calls, trying each one is faster than an index.


class Expected:
    """One expected call."""

    def __init__(self, name: str, pattern: Json, keys: Keys | None) -> None:
        """`keys` is None when the arguments do not matter."""
        self.name, self.pattern = name, pattern
        self.names = compile_name(name)
        self.is_glob = is_glob(name)
        self.matcher: Matcher | None = None if keys is None else compile_pattern(pattern, keys)
        # Arguments that any fitting call must have, with just these values.
        self.probes = [
            (key, value)
            for key, value in (pattern.items() if keys in ("exact", "superset") and type(pattern) is dict else ())
            if type(value) in (str, int) and key[:1] != "$"
        ]

    def fits(self, call: Call) -> bool:
        if call.name != self.name and not (self.is_glob and self.names(call.name)):
            return False
        return self.matcher is None or self.matcher(call.input, call) is None


class Matching:
    """Grows a maximum matching, one expected call at a time. A call that is matched stays matched."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self.calls = calls
        self.owners: dict[int, Expected] = {}  # by position in `calls`
        self._free = 0  # No call before this position is free.
        self._index = _index(calls) if len(calls) > _FEW else None

    def add(self, expected: Expected) -> bool:
        calls, owners = self.calls, self.owners
        while self._free in owners:
            self._free += 1
        for at in self._candidates(expected, self._free):
            if at not in owners and expected.fits(calls[at]):
                owners[at] = expected
                return True
        return 0 < len(owners) < len(calls) and self._augment(expected)

    def unmatched(self) -> list[Call]:
        return [call for at, call in enumerate(self.calls) if at not in self.owners]

    def _candidates(self, expected: Expected, start: int = 0) -> Sequence[int]:
        if self._index is None or expected.is_glob:
            return range(start, len(self.calls))
        narrowest = self._index(expected)
        return narrowest if len(narrowest) < len(self.calls) - start else range(start, len(self.calls))

    def _augment(self, new: Expected) -> bool:
        """Search, breadth first, for a chain of exchanges that ends at a free call."""
        came_from: dict[int, int | None] = {}
        queue: deque[tuple[Expected, int | None]] = deque([(new, None)])
        tried = {id(new)}
        while queue:
            expected, held = queue.popleft()
            for at in self._candidates(expected):
                if at in came_from or not expected.fits(self.calls[at]):
                    continue
                came_from[at] = held
                if at not in self.owners:
                    while (previous := came_from[at]) is not None:
                        self.owners[at], at = self.owners[previous], previous
                    self.owners[at] = new
                    return True
                if id(self.owners[at]) not in tried:
                    tried.add(id(self.owners[at]))
                    queue.append((self.owners[at], at))
        return False


def _index(calls: Sequence[Call]) -> Callable[[Expected], list[int]]:
    """A look-up of the few calls that can fit, so that long runs take linear time."""
    places: dict[object, list[int]] = {}
    opaque = set()  # Tools with a value that only a full comparison can judge.
    for at, call in enumerate(calls):
        places.setdefault(call.name, []).append(at)
        if call.arguments is None:
            opaque.add(call.name)
        for key, value in call.arguments.items() if type(call.arguments) is dict else ():
            if type(value) is str and MARK in value:
                opaque.add(call.name)
            elif type(value) in (str, int, float):
                places.setdefault((call.name, key, value), []).append(at)

    def narrowest(expected: Expected) -> list[int]:
        probes = [] if expected.name in opaque else [(expected.name, *probe) for probe in expected.probes]
        return min([places.get(key, []) for key in (expected.name, *probes)], key=len)

    return narrowest
