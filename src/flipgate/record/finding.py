"""Importing the agent as it stands in the work tree."""

import site
import sys
from pathlib import Path
from typing import Any

from flipgate.usercode import load_object


def load_agent(spec: str, root: Path) -> Any:
    """The project's folders go before installed packages: an installed copy would hide the change under test."""
    folders = [root, Path.cwd()]
    if Path("src").is_dir() and not Path("src/__init__.py").exists():
        folders.append(Path("src"))
    name, _, attribute = spec.rpartition(":")
    file = (root / name if (root / name).exists() else Path(name)).resolve()
    if name.endswith(".py") and file.is_file():
        top = next((each for each in file.parents if not (each / "__init__.py").exists()), file.parent)
        folders.insert(0, top)
        parts = file.relative_to(top).with_suffix("").parts
        if top != file.parent and all(part.isidentifier() for part in parts):  # Relative imports need the package.
            spec = f"{'.'.join(parts).removesuffix('.__init__')}:{attribute}"
            sys.path.append(str(file.parent))
    installed = {*site.getsitepackages(), site.getusersitepackages()}
    first = next((index for index, path in enumerate(sys.path) if path in installed), len(sys.path))
    sys.path[first:first] = [str(folder.absolute()) for folder in folders]
    return load_object(spec, root)
