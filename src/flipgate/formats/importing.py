"""From files of other tools to traces."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct, to_builtins

from flipgate.errors import InputError
from flipgate.files import decode_text, read_text, shown
from flipgate.formats import openai_chat, tau_bench
from flipgate.formats.builder import Options, ShapeError
from flipgate.jsonvalue import Json, id_text, parse, syntax_error
from flipgate.trace.jsonl import from_dict
from flipgate.trace.model import Trace

FORMATS = {"tau-bench": tau_bench, "openai-chat": openai_chat}


class UnknownFormatError(InputError):
    """No format fits the input."""


class Imported(Struct):
    traces: list[Trace] = []
    tasks: list[dict[str, Json]] = []
    warnings: list[str] = []


def _value(text: str, name: str) -> Json:
    try:
        return parse(text)
    except ValueError as error:
        if not text.lstrip().startswith(("{", "[")):
            raise _unknown(name) from None
        if not str(error).startswith("Extra data"):
            raise syntax_error(error, name) from None
    values = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            values += [parse(line)] if line.strip() else []
        except ValueError as error:
            raise syntax_error(error, name, number) from None
    return values


def _unknown(name: str) -> UnknownFormatError:
    return UnknownFormatError(f"this is in no format that flipgate reads: {', '.join(FORMATS)}.", name)


def _add(imported: Imported, trials: Counter[str], value: Json, options: Options, name: str) -> None:
    kind = options.format or next((kind for kind, each in FORMATS.items() if each.recognises(value)), None)
    if kind is None:
        raise _unknown(name)
    try:
        builders = list(FORMATS[kind].read(value, options))
        imported.tasks += FORMATS[kind].tasks(value) if hasattr(FORMATS[kind], "tasks") else ()
    except (ShapeError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"not valid {kind}: {error!r}", name) from None
    for builder in builders:
        task_id = options.task or (Path(name).stem if builder.task_id is None else id_text(builder.task_id))
        trial = trials[task_id] if builder.trial is None else builder.trial
        trials[task_id] = max(trials[task_id], trial + 1)
        imported.traces.append(from_dict(builder.record(task_id, trial), name))


def import_value(value: Json, options: Options, name: str) -> Imported:
    """Traces from a value in memory, which may hold objects that have `model_dump`."""
    imported = Imported()
    _add(imported, Counter(), to_builtins(value, enc_hook=lambda each: each.model_dump()), options, name)
    return imported


def import_bytes(data: bytes, options: Options, name: str) -> Imported:
    """Traces from the output of a process or a server."""
    return import_value(_value(decode_text(data, name), name), options, name)


def import_files(files: Iterable[Path], options: Options) -> Imported:
    imported, trials = Imported(), Counter[str]()
    for file in files:
        _add(imported, trials, _value(read_text(file), shown(file)), options, shown(file))
    return imported
