"""Finds the files that a path, a folder or a pattern stands for, here or at an address."""

import errno
import fnmatch
import glob
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import _native

WILDCARD = re.compile(r"[*?[{]")
CHOICE = re.compile(r"\{([^{}]*)\}")


class FoundFile(NamedTuple):
    path: str
    size: int
    # In seconds since 1970. It is 0 where a server has not told.
    modified: float


def is_remote(path: object) -> bool:
    return isinstance(path, str) and path.lower().startswith(("sftp://", "s3://"))


def alternatives(pattern: str) -> list[str]:
    """The plain patterns that one with `{a,b}` stands for."""
    choice = CHOICE.search(pattern)
    if not choice:
        # Hadoop and most shells write `[^a]` where Python writes `[!a]`.
        return [pattern.replace("[^", "[!")]
    before, after = pattern[: choice.start()], pattern[choice.end() :]
    return [one for part in choice[1].split(",") for one in alternatives(before + part + after)]


@dataclass(frozen=True)
class FileFinder:
    # The read options, which hold the credentials for a server.
    options: Mapping[str, Any]
    # In a folder, a name that begins with one of these is left out.
    hidden_prefixes: tuple[str, ...] = (".",)
    is_recursive: bool = True

    def find(self, path: str) -> list[FoundFile]:
        """The files come in the order of their names. A pattern without any match is an error."""
        files = self._find_remote(path) if is_remote(path) else self._find_local(path)
        # A pattern may match both a folder and the files in it.
        return list(dict.fromkeys(files))

    def _find_local(self, path: str) -> Iterator[FoundFile]:
        matches = [path]
        if not os.path.exists(path):
            patterns = alternatives(path)
            matches = sorted(one for each in patterns for one in glob.glob(each, recursive=True))
            matches = [one for one in matches if self._shows_match(one, path)]
        if not matches:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        for match in matches:
            yield from self._files_in(match) if os.path.isdir(match) else [local_file(match)]

    def _shows_match(self, match: str, pattern: str) -> bool:
        """A hidden file or folder is matched only by a part of the pattern that begins as it does."""
        parts = pattern.split(os.sep)
        hidden = [name for name in match.split(os.sep) if name.startswith(self.hidden_prefixes)]
        return len(hidden) <= sum(part.startswith(self.hidden_prefixes) for part in parts)

    def _files_in(self, folder: str) -> Iterator[FoundFile]:
        for name in sorted(os.listdir(folder)):
            path = os.path.join(folder, name)
            if name.startswith(self.hidden_prefixes):
                continue
            if os.path.isdir(path):
                yield from self._files_in(path) if self.is_recursive else []
                continue
            try:
                yield local_file(path)
            except FileNotFoundError:
                # A file may be taken away while its folder is listed, but a broken link is a fault.
                if os.path.islink(path):
                    raise

    def _find_remote(self, address: str) -> Iterator[FoundFile]:
        # A password may have any sign, so only the path can be a pattern.
        path_start = (address + "/").index("/", address.index("://") + 3)
        wildcard = WILDCARD.search(address, path_start)
        base = address[: address.rindex("/", 0, wildcard.start()) + 1] if wildcard else address
        patterns = alternatives(address[len(base) :]) if wildcard else [""]
        has_match = False
        for rest, size, modified in sorted(_native.list_remote(base, self.options)):
            names = [name for name in rest.split("/") if name]
            if any(self._matches(names, pattern) for pattern in patterns):
                has_match = True
                yield FoundFile(base + rest, size, modified)
        if not has_match and not address.endswith("/"):
            message = f"nothing on the server matches {address[path_start:]}"
            raise FileNotFoundError(errno.ENOENT, message)

    def _matches(self, names: list[str], pattern: str) -> bool:
        """Whether the pattern matches a file with this path, or a folder that has it."""
        first, _, rest = pattern.partition("/")
        if names and names[0].startswith(self.hidden_prefixes) and names[0][0] != first[:1]:
            return False
        if not first:
            is_shown = not any(name.startswith(self.hidden_prefixes) for name in names)
            return is_shown and (self.is_recursive or len(names) <= 1)
        if first == "**":
            if self._matches(names, rest):
                return True
            return bool(names) and self._matches(names[1:], pattern)
        if not names:
            return False
        return fnmatch.fnmatchcase(names[0], first) and self._matches(names[1:], rest)


def local_file(path: str) -> FoundFile:
    status = os.stat(path)
    return FoundFile(path, status.st_size, status.st_mtime)
