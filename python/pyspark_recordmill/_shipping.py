"""Takes a profile, its mapping and its schemas to executors that lack the driver's files."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recordmill import _native

# Larger definitions would slow every task, and must have the same path on each machine.
MAX_BYTES = 16 << 20
SHIPPED_OPTIONS = ("profile", "schema", "map")


class ShippedFiles:
    def __init__(self, options: dict[str, Any]) -> None:
        files = []
        for path in map(Path, map(os.path.abspath, _native.profile_files(options))):
            files += [one for one in (path, *path.rglob("*")) if one.is_file()]
        is_small = sum(file.stat().st_size for file in files) <= MAX_BYTES
        self._contents = {file: file.read_bytes() for file in files} if is_small else {}
        self._options = options

    @contextlib.contextmanager
    def options(self) -> Iterator[dict[str, Any]]:
        """The options on this machine. Copies keep their places relative to each other."""
        if all(file.exists() for file in self._contents):
            yield self._options
            return
        with tempfile.TemporaryDirectory() as root:
            for file, content in self._contents.items():
                copy = below(root, file)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
            paths = {name: Path(self._options.get(name, "")) for name in SHIPPED_OPTIONS}
            moved = {name: below(root, path) for name, path in paths.items() if path.is_absolute()}
            yield {**self._options, **moved}


def below(root: str, path: Path) -> Path:
    return Path(root, *path.parts[1:])
