"""From files of other tools to traces."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from flipgate.errors import InputError
from flipgate.files import read_text, shown
from flipgate.formats import openai_chat, tau_bench
from flipgate.formats.builder import Options, ShapeError
from flipgate.jsonvalue import Json, id_text, parse, syntax_error
from flipgate.trace.jsonl import from_dict
from flipgate.trace.model import Trace

FORMATS = {"tau-bench": tau_bench, "openai-chat": openai_chat}


class Imported(Struct):
    traces: list[Trace] = []
    tasks: list[dict[str, Json]] = []


def _value(file: Path) -> Json:
    text = read_text(file)
    try:
        return parse(text)
    except ValueError as error:
        if not str(error).startswith("Extra data"):
            raise syntax_error(error, shown(file)) from None
    values = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            values += [parse(line)] if line.strip() else []
        except ValueError as error:
            raise syntax_error(error, shown(file), number) from None
    return values


def import_files(files: Iterable[Path], options: Options) -> Imported:
    imported, trials = Imported(), Counter[str]()
    for file in files:
        value = _value(file)
        name = options.format or next((name for name, each in FORMATS.items() if each.recognises(value)), None)
        if name is None:
            raise InputError(f"this is in no format that flipgate reads: {', '.join(FORMATS)}.", shown(file))
        try:
            builders = list(FORMATS[name].read(value, options))
            imported.tasks += FORMATS[name].tasks(value) if hasattr(FORMATS[name], "tasks") else ()
        except (ShapeError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"not valid {name}: {error!r}", shown(file)) from None
        for builder in builders:
            task_id = options.task or (file.stem if builder.task_id is None else id_text(builder.task_id))
            trial = trials[task_id] if builder.trial is None else builder.trial
            trials[task_id] = max(trials[task_id], trial + 1)
            imported.traces.append(from_dict(builder.record(task_id, trial), shown(file)))
    return imported
