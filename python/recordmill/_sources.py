"""Turns paths, folders, patterns, bytes and open files into the inputs of a run."""

import io
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

from ._options import Path, check_names
from ._paths import FileFinder, is_remote


class Readable(Protocol):
    def read(self, size: int, /) -> bytes | str: ...


class Openable(Protocol):
    """Such as what `fsspec.open` gives."""

    def open(self) -> Any: ...


Source = Path | bytes | bytearray | Readable | Openable
Sources = Source | Iterable[Source]
# A path; or a stream's name, a function that reads up to so many bytes, and whether it is text.
NativeInput = str | tuple[str, Callable[[int], bytes], bool]


def inputs_of(sources: Sources, options: Mapping[str, Any]) -> list[NativeInput]:
    """Also refuses an option that reading does not have."""
    check_names(options)
    if isinstance(sources, str | os.PathLike):
        path = os.fspath(sources)
        # Any other address is one file, which is looked for when its turn comes.
        if is_remote(path) and not path.endswith("/") and "*" not in path:
            return [path]
        return [file.path for file in FileFinder(options).find(path)]
    source: Any = sources
    if isinstance(source, bytes | bytearray | memoryview):
        return [stream_input(io.BytesIO(source))]
    if hasattr(source, "read"):
        return [stream_input(source)]
    if hasattr(source, "open"):
        return [stream_input(source.open())]
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        kind = type(source).__name__
        raise TypeError(f"a source is a path, bytes, an open file or several of those, not {kind}")
    return inputs_of_several(list(source), options)


def inputs_of_several(parts: list[Any], options: Mapping[str, Any]) -> list[NativeInput]:
    """A file in a folder counts once, although `Path.rglob` lists both the folder and the file."""
    named = {os.fspath(part) for part in parts if isinstance(part, str | os.PathLike)}
    inputs: list[NativeInput] = []
    for part in parts:
        found = inputs_of(part, options)
        if isinstance(part, str | os.PathLike) and os.path.isdir(part):
            found = [path for path in found if path not in named]
            named.update(path for path in found if isinstance(path, str))
        inputs += found
    return inputs


def stream_input(stream: Any) -> NativeInput:
    # `read` would wait for a pipe to give all that is asked for.
    read = stream.read1 if isinstance(stream, io.BufferedReader) else stream.read

    def read_bytes(size: int) -> bytes:
        data = read(size)
        return data.encode() if isinstance(data, str) else bytes(data)

    return name_of(stream) or "-", read_bytes, isinstance(stream.read(0), str)


def name_of(stream: object) -> str:
    """The path of an open file, or nothing. The files of fsspec call it `path`."""
    name = getattr(stream, "name", None) or getattr(stream, "path", None)
    return os.fsdecode(name) if isinstance(name, str | bytes | os.PathLike) else ""
