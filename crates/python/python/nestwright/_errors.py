"""The exception classes. The native module creates their instances with `build_exception`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from nestwright._report import Report, build_report


class Error(Exception):
    """The base class of nestwright's exceptions. An attribute that does not apply is `None`."""

    path: str | None = None
    """The path of the field that caused the error, such as `user.geo.city`."""
    hint: str | None = None
    """A suggestion for correcting the error."""
    step: str | None = None
    """The step that caused the error, such as `step 2 (rename)`."""
    file: str | None = None
    """The path or URL of the file that caused the error."""


class PlanError(Error, ValueError):
    """A recipe or a schema is malformed, or the recipe is not valid for the schema. Nothing was written."""

    mistakes: Sequence[Mapping[str, Any]] = ()
    """Every diagnostic for one schema, as a dict of `kind`, `message`, `step`, `path`, `hint` and `line`."""


class DataError(Error, ValueError):
    """A value cannot be converted, a required field is null, or a file is corrupt."""

    row: int | None = None
    """The zero-based index of the input row."""


class UsageError(Error, ValueError):
    """An option has an invalid value, or two options conflict."""


class RefusedError(Error):
    """The rewrite was rejected before it started, because it could lose or corrupt data."""


class StorageError(Error, OSError):
    """Reading from or writing to a file system or an object store failed."""


class NotFoundError(StorageError, FileNotFoundError):
    """The source does not exist."""


class ExistsError(StorageError, FileExistsError):
    """The target exists, and `overwrite` is not set."""


class IncompleteError(Error):
    """Some files of a dataset failed, and the others were rewritten. `resume=True` retries the failed files."""

    report: Report
    """The report of the run. Its `failures` have the error of each failed file."""


_EXCEPTION_CLASSES: list[type[Error]] = [Error, *Error.__subclasses__(), *StorageError.__subclasses__()]
_CLASSES_BY_NAME = {exception_class.__name__: exception_class for exception_class in _EXCEPTION_CLASSES}

# Tracebacks show `__module__`, which should be the module that users import.
for _exception_class in _EXCEPTION_CLASSES:
    _exception_class.__module__ = "nestwright"


def build_exception(class_name: str, message: str, attributes_json: str) -> Error:
    """Returns an instance of `class_name`, with the members of the JSON object `attributes_json` as attributes."""
    attributes = json.loads(attributes_json)
    if "report" in attributes:
        attributes["report"] = build_report(attributes["report"])
    error = _CLASSES_BY_NAME[class_name](message)
    vars(error).update(attributes)
    return error
