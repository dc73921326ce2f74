"""Writing task files."""

from collections.abc import Iterable
from pathlib import Path

from flipgate.files import file_stem, write_text
from flipgate.jsonvalue import Json
from flipgate.suite.documents import read_items
from flipgate.suite.load import task_files


def literal(value: Json) -> Json:
    """A pattern that stands for `value` itself, also where a key begins with `$`."""
    if type(value) is list:
        return [literal(item) for item in value]
    if type(value) is not dict:
        return value
    if any(key.startswith("$") for key in value):
        return {"$eq": value}
    return {key: literal(item) for key, item in value.items()}


def write_tasks(folder: Path, tasks: Iterable[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """Write each (id, YAML text) to a file of its own. Returns the ids written, and those left as they were.

    A task or file that exists already is never replaced, because someone may have edited it.
    """
    present = {
        str(value.get("id")) for file in task_files(folder) for value, _ in read_items(file) if type(value) is dict
    }
    written, kept = [], []
    for task_id, text in tasks:
        file = folder / f"{file_stem(task_id)}.yaml"
        if task_id in present or file.exists():
            kept.append(task_id)
        else:
            write_text(file, text)
            written.append(task_id)
    return written, kept
