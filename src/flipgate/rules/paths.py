"""The `$path` operator: globs over normalised paths. The file system is never asked."""

import posixpath
import re
from collections.abc import Callable

from flipgate.errors import Undecided
from flipgate.regexes import compile_regex

_ROOTED = re.compile(r"/|~|[A-Za-z]:|\$|[a-z][a-z+]*://")  # A path that does not start from the working directory.
_WILDCARDS = {"/**/": "/(?:.*/)?", "**/": "(?:.*/)?", "/**": "(?:/.*)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def _normal(path: str) -> str:
    path = posixpath.normpath(path.replace("\\", "/"))
    return path[1:] if path.startswith("//") else path  # normpath keeps two leading slashes.


def compile_path_glob(glob: str) -> Callable[[str, object], bool]:
    """A test of (path, cwd). A relative glob starts at cwd, unless it begins with `**/`."""
    glob = _normal(glob)
    parts = re.split(r"(/\*\*/|^\*\*/|/\*\*$|\*\*|\*|\?)", glob)
    search = compile_regex(rf"(?s)\A{''.join(_WILDCARDS.get(part) or re.escape(part) for part in parts)}\Z").search
    rooted, anywhere = bool(_ROOTED.match(glob)), glob.startswith("**/")
    climbs = glob.split("/")[0] == ".."

    def test(text: str, cwd: object) -> bool:
        path = _normal(text)
        base = _normal(cwd) if isinstance(cwd, str) and cwd else None
        is_rooted = bool(_ROOTED.match(text.replace("\\", "/")))
        if base and not is_rooted:
            path, is_rooted = _normal(f"{base}/{path}"), True
        if anywhere or (rooted and is_rooted):
            return bool(search(path))
        if base and path[0] not in "~$":
            path, is_rooted = posixpath.relpath(f"/{path}", f"/{base}"), False
        if rooted or (is_rooted and path[0] not in "~$"):
            raise Undecided(
                f"a path cannot be compared with `{glob}` without a working directory. Record `config.cwd`."
            )
        return not is_rooted and (climbs or path.split("/")[0] != "..") and bool(search(path))

    return test
