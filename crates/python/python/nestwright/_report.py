"""The report and the progress of a rewrite."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Column:
    """One leaf column of the output."""

    path: str
    source: str | None
    """The path of the input leaf that supplies the values, or `None` for an added field."""
    route: Literal["copy", "relevel", "recompress", "encode"]
    """How the column is produced, from the cheapest method to the most expensive."""
    bytes: int
    """The stored size of `source`."""


@dataclass(frozen=True)
class SchemaReport:
    """The effect of the recipe on the files that have one input schema."""

    id: str
    """Identifies the schema within the run."""
    example: str
    """The path of one file that has this schema."""
    files: int
    """The number of files that have this schema."""
    columns: list[Column]
    dropped: list[str]
    """The paths of the fields that `conform` dropped."""
    filled: list[str]
    """The paths of the fields that `conform` filled with nulls."""
    removed: list[str] = field(default_factory=list)
    """The paths of the input leaves that do not reach the output, whichever step removed them."""
    table: str | None = None
    """The name of the table that `relationalize` writes with these columns."""


@dataclass(frozen=True)
class TableReport:
    """One table of `relationalize`."""

    name: str
    parent: str | None
    """The name of the table that `_parent_id` refers to, or `None` for the root."""
    location: str
    """The path or URL of the table's file or directory."""
    columns: list[str]
    files: int
    rows: int
    ddl: str | None = None
    """The `CREATE TABLE` statement, if it was requested."""


@dataclass(frozen=True)
class Failure:
    """An input file that could not be rewritten. The file is unchanged."""

    file: str
    message: str
    hint: str | None


@dataclass(frozen=True)
class Report:
    """The result of a rewrite or a dry run. `dataclasses.asdict` returns the keys of the command's JSON report."""

    dry_run: bool
    files: int
    """The number of files that this run wrote, or that a dry run would write."""
    already_done: int
    """The number of files that an earlier run had completed."""
    rows: int
    input_bytes: int
    output_bytes: int
    seconds: float
    schemas: list[SchemaReport] = field(repr=False)
    """One entry for each distinct input schema."""
    failures: list[Failure]
    warnings: list[str]
    escaped_cells: int = 0
    """The number of CSV cells and headers that got a leading `'`. The command's report omits it if it is 0."""
    table_version: int | None = None
    """The version of the Delta table that the run committed, if it committed one."""
    invalid_values: int = 0
    """The number of values that `on_invalid="null"` replaced. The command's report omits it if it is 0."""
    tables: list[TableReport] = field(default_factory=list)
    """The tables of `relationalize`, each after its parent."""


@dataclass(frozen=True)
class Progress:
    """The progress of a rewrite, in input files and input bytes."""

    files_done: int
    files_total: int
    bytes_done: int
    bytes_total: int


def build_report(members: dict[str, Any]) -> Report:
    """Converts the decoded JSON object `members` to a `Report`."""
    arguments = dict(members)
    arguments["schemas"] = [
        SchemaReport(**schema | {"columns": [Column(**column) for column in schema["columns"]]})
        for schema in members["schemas"]
    ]
    arguments["failures"] = [Failure(**failure) for failure in members["failures"]]
    arguments["tables"] = [TableReport(**table) for table in members.get("tables", [])]
    return Report(**arguments)


def parse_report(report_json: str) -> Report:
    """Converts the JSON text `report_json`, which the native module returned, to a `Report`."""
    return build_report(json.loads(report_json))
