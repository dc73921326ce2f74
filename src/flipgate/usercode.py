"""Importing the user's own Python code."""

import contextlib
import functools
import importlib
import site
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
    installed = {*site.getsitepackages(), site.getusersitepackages()}
    first = next((index for index, path in enumerate(sys.path) if path in installed), len(sys.path))
    # An installed copy of the project would hide the change under test.
    sys.path[first:first] = [path for folder in folders if (path := str(folder.absolute())) not in sys.path[:first]]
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
    """`package.module` or `file.py`, with an optional `:attribute`. Sought in `root`, here and in src/."""
    name, _, attribute = spec.rpartition(":") if ":" in spec[2:] else (spec, "", "")
    folders = [root, Path.cwd()]
    if Path("src").is_dir() and not Path("src/__init__.py").exists():
        folders.append(Path("src"))
    file = (root / name if (root / name).exists() else Path(name)).resolve()
    if name.endswith(".py"):
        top = next((each for each in file.parents if not (each / "__init__.py").exists()), file.parent)
        folders.insert(0, top)
        parts = file.relative_to(top).with_suffix("").parts
        if top != file.parent and file.is_file() and all(part.isidentifier() for part in parts):
            name = ".".join(parts).removesuffix(".__init__")  # Relative imports need the package.
            sys.path.append(str(file.parent))
    with running(f"`{spec}`", *folders):
        module = module_from_text(read_text(file), file) if name.endswith(".py") else importlib.import_module(name)
        return functools.reduce(getattr, attribute.split("."), module) if attribute else module
