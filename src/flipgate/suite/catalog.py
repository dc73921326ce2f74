"""The tool catalog: which tools exist, which of them write, and which need a confirmation."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from flipgate.errors import InputError
from flipgate.jsonvalue import Json
from flipgate.suite.documents import Place, convert, read_document

CATALOG_FILE = "tool_catalog.json"


class Tool(Struct, kw_only=True, omit_defaults=True):
    tier: Literal["silent", "preview", "edit"] | None = None
    write: bool | None = None
    default_approval: str | None = None
    input_schema: dict[str, Json] | bool | None = None
    output_schema: dict[str, Json] | bool | None = None

    @property
    def writes(self) -> bool | None:
        """None when the catalog does not say."""
        if self.write is None and self.tier is not None:
            return self.tier != "silent"
        return self.write

    @property
    def needs_confirmation(self) -> bool:
        return self.tier in ("preview", "edit") and self.default_approval != "auto"


class CatalogFile(Struct):
    tools: dict[str, Tool]


class Catalog(Struct, dict=True):
    tools: dict[str, Tool] = {}
    place: Place | None = None  # None when the suite has no catalog.

    def __bool__(self) -> bool:
        return self.place is not None

    def writes(self, name: str) -> bool | None:
        """Whether the tool changes anything; None when that is unknown."""
        tool = self.tools.get(name)
        return tool.writes if tool else None

    def why_unknown(self, name: str) -> str:
        remedy = "Set its `write` in the catalog." if self else f"Add a {CATALOG_FILE}, or pass --catalog."
        return f"it is not known whether {name} writes. {remedy}"


def load_catalog(file: Path) -> Catalog:
    value, place = read_document(file)
    if value is None:
        raise InputError('the catalog is empty. It holds {"tools": {NAME: {...}}}.', place)
    return Catalog(convert(value, CatalogFile, place, "the catalog").tools, place)
