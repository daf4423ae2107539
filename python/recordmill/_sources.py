"""Turns paths, bytes and open files into the inputs of a run, and starts that run."""

import io
import os
from collections.abc import Callable, Sequence
from typing import IO, Any

from . import _native
from ._options import Options, Path, check_names

Source = Path | bytes | IO[bytes] | IO[str]
Sources = Source | Sequence[Source]
# A path, or a stream's name with a function that reads up to so many bytes of it.
NativeInput = str | tuple[str, Callable[[int], bytes]]


def is_remote(path: object) -> bool:
    return isinstance(path, str) and path.lower().startswith(("sftp://", "s3://"))


def start_conversion(sources: Sources, options: Options, to: str) -> _native.Run:
    inputs, options = prepare(sources, options)
    return _native.convert(inputs, options, {"to": to})


def start_validation(sources: Sources, options: Options) -> _native.Run:
    inputs, options = prepare(sources, options)
    return _native.validate(inputs, options)


def prepare(sources: Sources, options: Options) -> tuple[list[NativeInput], Options]:
    """The inputs, and the options with which they must be read."""
    inputs: list[NativeInput] = []
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        if isinstance(source, str | os.PathLike):
            # A missing file raises Python's own exception, at once.
            if not is_remote(source):
                os.stat(source)
            inputs.append(os.fspath(source))
            continue
        stream: Any = io.BytesIO(source) if isinstance(source, bytes | bytearray) else source
        is_text = isinstance(stream.read(0), str)
        if is_text:
            # Python has decoded the text, and it is passed on as UTF-8, whatever it declares.
            options = {**options, "encoding": "utf-8"}
        name = str(getattr(stream, "name", "-"))
        inputs.append((name, bytes_reader(stream)))
    check_names(options)
    return inputs, options


def bytes_reader(stream: Any) -> Callable[[int], bytes]:
    """A function that reads bytes from a binary or a text stream."""
    # `read` would wait for a pipe to give all that is asked for.
    read = stream.read1 if isinstance(stream, io.BufferedReader) else stream.read

    def read_bytes(size: int) -> bytes:
        data = read(size)
        return data.encode() if isinstance(data, str) else bytes(data)

    return read_bytes
