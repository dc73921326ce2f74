"""JSON Schema validators. They never fetch a `$ref`."""

from typing import TYPE_CHECKING

from flipgate.jsonvalue import Json

if TYPE_CHECKING:
    from jsonschema_rs import Validator


def compile_schema(schema: Json) -> "Validator":
    """Raises `ValueError` for a schema that is invalid or refers to another document."""
    import jsonschema_rs

    if type(schema) not in (dict, bool):
        raise ValueError("a JSON Schema is a mapping.")
    try:
        return jsonschema_rs.validator_for(schema, offline=True, validate_formats=False)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = str(error).partition("\n")[0]
        remedy = " flipgate fetches nothing: put what it refers to under `$defs`." if "retriev" in cause else ""
        raise ValueError(f"not a usable JSON Schema: {cause}.{remedy}") from None
