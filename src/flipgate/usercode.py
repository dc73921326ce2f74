"""Importing the user's own Python code."""

import contextlib
import functools
import importlib
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from flipgate.errors import InputError
from flipgate.files import read_text, shown
from flipgate.jsonvalue import digest


@contextlib.contextmanager
def running(what: str, *folders: Path) -> Iterator[None]:
    """Run the user's code with these folders importable. What it prints stays out of our output, and what it
    raises is bad input, told with its own file and line."""
    sys.path += [path for folder in folders if (path := str(folder.absolute())) not in sys.path]
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if Path(each.filename).is_file()]
        own = [each for each in frames if not each.filename.startswith((str(Path(__file__).parent), sys.base_prefix))]
        where = f"{shown(own[-1].filename)}:{own[-1].lineno}" if own else None
        if isinstance(error, SyntaxError) and error.filename:
            where = f"{shown(error.filename)}:{error.lineno}"
        raise InputError(f"cannot load {what}: {type(error).__name__}: {error}", where) from None


def module_from_text(text: str, file: Path) -> ModuleType:
    """Run source text as a module. The same text runs once."""
    name = f"flipgate_user_{digest([text, file.name])}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file)
        try:
            exec(compile(text, file, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def load_object(spec: str, root: Path) -> Any:
    """`package.module` or `file.py`, with an optional `:attribute`. Sought in `root` and the working directory."""
    name, _, attribute = spec.rpartition(":") if ":" in spec[2:] else (spec, "", "")
    file = root / name if (root / name).exists() else Path(name).absolute()
    is_file = name.endswith(".py")
    with running(f"`{spec}`", *([file.parent] if is_file else []), root, Path.cwd()):
        module = module_from_text(read_text(file), file) if is_file else importlib.import_module(name)
        return functools.reduce(getattr, attribute.split("."), module) if attribute else module
