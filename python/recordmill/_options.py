"""Turns sources and options into what the engine takes."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any, TypedDict

from . import _native

Path = str | os.PathLike[str]
Source = Path | bytes | IO[bytes] | IO[str]
Sources = Source | Sequence[Source]


class Options(TypedDict, total=False):
    """Each stands for the command's flag of the same name; `format` for `--from`."""

    profile: Path | None
    format: str | None
    encoding: str | None
    delimiter: str | None
    header: bool | None
    skip_rows: int | None
    sheet: str | int | None
    schema: Path | None
    query: str | None
    strict: bool | None
    each: str | None
    force_single: bool | None
    group_by: str | Sequence[str] | None
    new_record_on: str | Sequence[str] | None
    map: Path | None
    jq: str | None
    state: Path | None
    memory: str | int | None
    swap_dir: Path | None
    threads: int | None


SWITCHES = {
    "header": (False, "--no-header"),
    "strict": (True, "--strict"),
    "force_single": (True, "--force-single"),
}


def flags(options: Mapping[str, Any]) -> list[str]:
    words = []
    for key, value in options.items():
        if key not in Options.__annotations__:
            raise TypeError(f"`{key}` is no option; there are {', '.join(Options.__annotations__)}")
        if value is None:
            continue
        if key in SWITCHES:
            when, word = SWITCHES[key]
            words += [word] if bool(value) == when else []
            continue
        name = "from" if key == "format" else key.replace("_", "-")
        for item in value if isinstance(value, list | tuple) else [value]:
            words.append(f"--{name}={os.fspath(item) if isinstance(item, os.PathLike) else item}")
    return words


def start(sources: Sources, options: Options, *more: str, validates: bool = False) -> _native.Run:
    inputs: list[str | tuple[str, Callable[[int], bytes]]] = []
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        if isinstance(source, str | os.PathLike):
            os.stat(source)
            inputs.append(os.fspath(source))
            continue
        stream: Any = io.BytesIO(source) if isinstance(source, bytes | bytearray) else source
        if isinstance(stream.read(0), str):
            options = {**options, "encoding": "utf-8"}
        inputs.append((str(getattr(stream, "name", "-")), reading(stream)))
    return _native.start(inputs, [*flags(options), *more], validates)


def reading(stream: Any) -> Callable[[int], bytes]:
    # `read` would wait for a pipe to give all that is asked for.
    read = stream.read1 if isinstance(stream, io.BufferedReader) else stream.read

    def piece(size: int) -> bytes:
        data = read(size)
        return data.encode() if isinstance(data, str) else bytes(data)

    return piece
