"""Reads Spark's options, which are all text and have their names in lower case."""

import datetime
import fnmatch
import json
import os
import re
import zoneinfo
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlparse

from recordmill import ProfileError
from recordmill._options import check_names
from recordmill._paths import FileFinder, FoundFile, alternatives, is_remote

BOOLEAN_OPTIONS = ("header", "strict", "force_single")
PATH_OPTIONS = ("profile", "schema", "map", "swap_dir")
# The options of Spark's CSV reader that the package has under other names.
CSV_OPTIONS = {"sep": "delimiter", "charset": "encoding"}
S3_OPTIONS = {
    "fs.s3a.endpoint": "endpoint",
    "fs.s3a.endpoint.region": "region",
    "fs.s3a.access.key": "access_key",
    "fs.s3a.secret.key": "secret_key",
}
UNITS = "bkmgt"


class Settings:
    def __init__(self, spark_options: Mapping[str, str]) -> None:
        rest = {name.lower(): value for name, value in spark_options.items()}
        paths = json.loads(rest.pop("paths", "[]"))
        if "path" in rest:
            paths.append(rest.pop("path"))
        self.paths = [plain_path(path) for path in paths]
        self.mode = rest.pop("mode", "PERMISSIVE")
        self.corrupt_column = rest.pop("columnnameofcorruptrecord", "_corrupt_record")
        self.zone = rest.pop("timezone", None)
        self.name_filter = rest.pop("pathglobfilter", "*")
        self.modified_after = self._moment("modifiedAfter", rest)
        self.modified_before = self._moment("modifiedBefore", rest)
        self.is_recursive = boolean("recursiveFileLookup", rest, default=True)
        self.ignores_missing_files = boolean("ignoreMissingFiles", rest, default=False)
        self.ignores_corrupt_files = boolean("ignoreCorruptFiles", rest, default=False)
        self.partition_bytes = size("partition_bytes", rest)
        self.max_files_per_trigger = size("maxFilesPerTrigger", rest)
        self.max_bytes_per_trigger = size("maxBytesPerTrigger", rest)
        self.options = package_options(rest)

    def _moment(self, name: str, options: dict[str, str]) -> float | None:
        text = options.pop(name.lower(), None)
        if text is None:
            return None
        try:
            moment = datetime.datetime.fromisoformat(text)
        except ValueError:
            raise ProfileError(f"{name} is such as 2025-03-14T09:15:00, not {text!r}") from None
        if self.zone and not moment.tzinfo:
            moment = moment.replace(tzinfo=zoneinfo.ZoneInfo(self.zone))
        return moment.timestamp()

    def find_files(self, path: str) -> list[FoundFile]:
        """As Spark's own sources do, this leaves out names that begin with . or _."""
        files = FileFinder(self.options, (".", "_"), self.is_recursive).find(path)
        patterns = alternatives(self.name_filter)
        return [file for file in files if self._is_wanted(file, patterns)]

    def _is_wanted(self, file: FoundFile, patterns: list[str]) -> bool:
        name = os.path.basename(file.path)
        if name.endswith("._COPYING_"):
            return False
        is_too_old = self.modified_after is not None and file.modified <= self.modified_after
        is_too_new = self.modified_before is not None and file.modified >= self.modified_before
        is_in_time = not file.modified or not (is_too_old or is_too_new)
        return is_in_time and any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def plain_path(path: str) -> str:
    """An absolute path, or an address as the package takes it."""
    path = re.sub(r"^s3[an]://", "s3://", path)
    if is_remote(path):
        return path
    address = urlparse(path)
    if address.scheme == "file":
        return unquote(address.path)
    if "://" in path:
        raise ProfileError(f"cannot read {address.scheme}://; give a path, s3:// or sftp://")
    return os.path.abspath(path)


def boolean(name: str, options: dict[str, str], default: bool) -> bool:
    text = options.pop(name.lower(), str(default))
    if text.lower() not in ("true", "false"):
        raise ProfileError(f"{name} is true or false, not {text!r}")
    return text.lower() == "true"


def size(name: str, options: dict[str, str]) -> int | None:
    """A number as Spark writes sizes, where `8m` is 8 MiB."""
    text = options.pop(name.lower(), None)
    if text is None:
        return None
    parts = re.fullmatch(r"(\d+) ?([kmgt]?)i?b?", text.strip().lower())
    if not parts:
        raise ProfileError(f"{name} is a number, or such as 8m, not {text!r}")
    unit = 1 << (10 * UNITS.index(parts[2] or "b"))
    return max(1, int(parts[1]) * unit)


def package_options(rest: dict[str, str]) -> dict[str, Any]:
    """Turns the remaining options into the package's keywords. Numbers may stay text."""
    s3 = {key: rest.pop(name) for name, key in S3_OPTIONS.items() if name in rest}
    if "endpoint" in s3 and "://" not in s3["endpoint"]:
        s3["endpoint"] = "https://" + s3["endpoint"]
    # A store with an endpoint of its own is always addressed by paths.
    rest.pop("fs.s3a.path.style.access", None)
    # Spark gives a task one core.
    options: dict[str, Any] = {"threads": 1}
    for name in BOOLEAN_OPTIONS:
        if name in rest:
            options[name] = boolean(name, rest, default=False)
    options.update({CSV_OPTIONS.get(name, name): value for name, value in rest.items()})
    # Executors have other working folders. What is no file may be the name of something bundled.
    for name in PATH_OPTIONS:
        if name in options and os.path.exists(options[name]):
            options[name] = os.path.abspath(options[name])
    check_names(options)
    return {**options, "s3": s3 or None}
