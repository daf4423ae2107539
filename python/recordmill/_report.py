"""The report of a run, and the exceptions and warnings that are made from it."""

import dataclasses
import json
import warnings
from typing import Any, Literal

Errors = Literal["raise", "report"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Diagnostic:
    """One fault. Its `code` is stable, and its `message` is not."""

    severity: str
    code: str
    message: str
    help: str
    file: str
    byte: int
    line: int
    excerpt: str
    segment: str | None = None
    position: int | None = None
    element: str | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.severity}[{self.code}]: {self.message}; {self.help}"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Report:
    """The figures and faults of a run, as `recordmill inspect --json` has them."""

    format: str | None
    records: int
    rejected: int
    errors: int
    warnings: int
    incomplete: bool
    diagnostics: list[Diagnostic]
    codes: dict[str, int]
    types: dict[str, int]
    left_out: dict[str, int]
    skipped: dict[str, int]
    swapped_bytes: int
    inputs: list[dict[str, Any]]
    counts: dict[str, int] | None = None

    @property
    def succeeded(self) -> bool:
        """Whether every record was delivered. Warnings are allowed."""
        return not (self.errors or self.rejected or self.incomplete)


class Error(Exception):
    """Reading or writing cannot go on."""


class ProfileError(Error, ValueError):
    """The options or the profile are wrong, or do not fit the input's type."""


class DataError(Error):
    """A record was rejected, or an input is not whole. `report` tells more."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        report = self.report
        first = next((fault for fault in report.diagnostics if fault.severity == "error"), "")
        return f"{first} (errors: {report.errors}, rejected records: {report.rejected})"


class DataWarning(UserWarning):
    """Every record was delivered, but the input has faults."""


def parse(text: str | None) -> Report:
    """Reads a run's report from its JSON, which is None until the run has ended."""
    if text is None:
        raise Error("there is a report only once the last record has been read")
    members = json.loads(text)
    members["diagnostics"] = [Diagnostic(**fault) for fault in members["diagnostics"]]
    return Report(**members)


def check_errors_option(errors: Errors) -> None:
    if errors not in ("raise", "report"):
        raise ProfileError(f'errors is "raise" or "report", not {errors!r}')


def raise_for_faults(report: Report, errors: Errors) -> None:
    """Raises `DataError` or warns with `DataWarning`, unless the caller reads the report itself."""
    if errors == "report":
        return
    if not report.succeeded:
        raise DataError(report)
    if report.diagnostics:
        message = f"{report.diagnostics[0]} (warnings: {report.warnings})"
        # The warning points at the line that called the package.
        warnings.warn(message, DataWarning, stacklevel=3)
