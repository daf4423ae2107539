"""The keyword arguments that the functions take. `native/options.rs` reads their values."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar, get_args

Path = str | os.PathLike[str]
Function = TypeVar("Function", bound=Callable[..., Any])


class CommonOptions(TypedDict, total=False):
    profile: Path | Mapping[str, Any] | None
    encoding: str | None
    delimiter: str | None
    header: bool | None
    sheet: str | int | None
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


class OptionsButSchema(CommonOptions, total=False):
    format: str | None
    skip_rows: int | None
    query: str | None
    table: str | Sequence[str] | None


class Options(OptionsButSchema, total=False):
    """For reading. Each stands for the command's flag of the same name; `format` for `--from`."""

    schema: Path | None


class WriteOptions(CommonOptions, total=False):
    """For `write`. Those that describe a file, such as `encoding`, describe the output."""

    to: str | None
    layout: Path | None
    schema: Path | None
    envelope: Mapping[str, object] | None


def spells_out_options(function: Function) -> Function:
    """Lists each key of `**options` in the signature that `help()` and `inspect` show."""
    signature = inspect.signature(function)
    *parameters, options = signature.parameters.values()
    (typed_dict,) = get_args(options.annotation)
    for name, annotation in typed_dict.__annotations__.items():
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, kind, default=None, annotation=annotation))
    vars(function)["__signature__"] = signature.replace(parameters=parameters)
    return function


def check_names(options: Mapping[str, object], typed_dict: type = Options) -> None:
    """Refuses an unknown keyword, as Python does for a function without `**options`."""
    known = typed_dict.__annotations__
    for name in options:
        if name not in known:
            raise TypeError(f"`{name}` is no option; there are {', '.join(known)}")
