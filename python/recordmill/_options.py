"""The keyword arguments that all functions take. `native/options.rs` reads their values."""

import os
from collections.abc import Mapping, Sequence
from typing import TypedDict

Path = str | os.PathLike[str]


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
    table: str | Sequence[str] | None
    force_single: bool | None
    group_by: str | Sequence[str] | None
    new_record_on: str | Sequence[str] | None
    map: Path | None
    jq: str | None
    state: Path | None
    memory: str | int | None
    swap_dir: Path | None
    threads: int | None


class WriteOptions(TypedDict, total=False):
    """What a conversion writes."""

    to: str | None
    layout: Path | None
    # The file that is written. Its extension chooses the form, unless `to` is given.
    output: Path | None


def check_names(options: Mapping[str, object]) -> None:
    """Refuses an unknown keyword, as Python does for a function without `**options`."""
    known = Options.__annotations__
    for name in options:
        if name not in known:
            raise TypeError(f"`{name}` is no option; there are {', '.join(known)}")
