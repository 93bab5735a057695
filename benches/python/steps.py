"""Every step, and the options that affect speed, on one file of moderate size."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq

from conform import build_conform_workload
from harness import Bench, workloads
from harness.rewrites import compare_rewrite
from harness.workloads import (
    CastToInt64,
    Expression,
    StringLiteral,
    Struct,
    Workload,
    rename_children,
    select_all,
    select_field,
)

PEOPLE_ROW_COUNT = 500_000
EVENT_ROW_COUNT = 150_000


def rename_all_fields(source: Path, rename: Callable[[str], str]) -> dict[str, Expression]:
    columns = select_all(source) | {"name": rename_children(source, "name", rename)}
    return {rename(name): column for name, column in columns.items()}


def build_people_workloads(source: Path) -> dict[str, Workload]:
    """Returns the workloads for `source`, which has the shape `people`, by label."""
    columns = select_all(source)
    name, dob, gender, salary = columns.values()
    name_fields = select_all(source, "name")
    new_names = {"firstname": "a", "middlename": "b", "lastname": "c"}
    return {
        "flatten": workloads.build_flatten_workload(source),
        "rename": workloads.build_rename_workload(source),
        "rename-if-exists": Workload(
            source,
            {"name": name, "born": dob, "gender": gender, "salary": salary},
            ["--rename-if-exists", "dob=born,missing=other"],
            lambda recipe: recipe.rename_if_exists({"dob": "born", "missing": "other"}),
        ),
        "cast, names only": Workload(
            source,
            columns | {"name": rename_children(source, "name", new_names.__getitem__)},
            ["--cast", "name=struct<a:string,b:string,c:string>"],
            lambda recipe: recipe.cast({"name": "struct<a:string,b:string,c:string>"}),
        ),
        "cast, int to bigint": Workload(
            source,
            columns | {"salary": CastToInt64(("salary",))},
            ["--cast", "salary=bigint"],
            lambda recipe: recipe.cast({"salary": "bigint"}),
        ),
        "select": Workload(
            source,
            {"last": name_fields["lastname"], "salary": salary},
            ["--select", "name.lastname=last,salary"],
            lambda recipe: recipe.select({"name.lastname": "last"}, "salary"),
            prunes_input=True,
        ),
        "copy": Workload(
            source,
            columns | {"first": name_fields["firstname"]},
            ["--copy", "name.firstname=first"],
            lambda recipe: recipe.copy({"name.firstname": "first"}),
        ),
        "drop": Workload(
            source,
            columns
            | {
                "name": Struct(
                    {key: child for key, child in name_fields.items() if key != "middlename"}, validity_path=("name",)
                )
            },
            ["--drop", "name.middlename"],
            lambda recipe: recipe.drop("name.middlename"),
            prunes_input=True,
        ),
        "names": Workload(
            source,
            dict(zip("abcd", columns.values(), strict=True)),
            ["--names", "a,b,c,d"],
            lambda recipe: recipe.names(*"abcd"),
        ),
        "keep": Workload(
            source,
            {"name": Struct({"lastname": name_fields["lastname"]}, validity_path=("name",)), "dob": dob},
            ["--keep", "name.lastname,dob"],
            lambda recipe: recipe.keep("name.lastname", "dob"),
            prunes_input=True,
        ),
        "rename-all": Workload(
            source,
            rename_all_fields(source, str.upper),
            ["--rename-all", "upper"],
            lambda recipe: recipe.rename_all("upper"),
        ),
        "rename-regex": Workload(
            source,
            rename_all_fields(source, lambda old: old.replace("name", "part")),
            ["--rename-regex", "name", "part"],
            lambda recipe: recipe.rename_regex("name", "part"),
        ),
        "nest": Workload(
            source,
            {"name": name, "about": Struct({"dob": dob, "gender": gender}), "salary": salary},
            ["--nest", "about=dob,gender"],
            lambda recipe: recipe.nest("about", "dob", "gender"),
        ),
        "add": Workload(
            source,
            columns | {"name": Struct(name_fields | {"title": StringLiteral("Dr")}, validity_path=("name",))},
            ["--add", "name.title=string default 'Dr'"],
            lambda recipe: recipe.add("name.title", "string", default="Dr"),
        ),
        "--compression zstd": Workload(source, columns, ["--compression", "zstd:1"], compression="zstd"),
        "flatten --verify": replace(
            workloads.build_flatten_workload(source), flags=["--flatten", "--verify"], add_steps=None
        ),
    }


def build_unflatten_workload(bench: Bench) -> Workload:
    source = bench.get_input_file("flat", PEOPLE_ROW_COUNT)
    name = Struct({part: select_field(f"name_{part}") for part in ("firstname", "middlename", "lastname")})
    columns = {"name": name} | {key: child for key, child in select_all(source).items() if "_" not in key}
    return Workload(source, columns, ["--unflatten", "--separator", "_"], lambda recipe: recipe.unflatten("_"))


def check_field_ids(output: Path) -> str | None:
    for field in pq.read_schema(output):
        if b"PARQUET:field_id" not in (field.metadata or {}):
            return f"column {field.name} has no field id"
    return None


def run_suite(bench: Bench) -> None:
    people = bench.get_input_file("people", PEOPLE_ROW_COUNT)
    for label, workload in build_people_workloads(people).items():
        if bench.is_selected(label):
            compare_rewrite(bench, label, workload)
    if bench.is_selected(label := "unflatten"):
        compare_rewrite(bench, label, build_unflatten_workload(bench))
    if bench.is_selected(label := "conform"):
        compare_rewrite(bench, label, build_conform_workload(bench, EVENT_ROW_COUNT))
    if bench.is_selected(label := "field-ids (peers write none)"):
        compare_rewrite(
            bench,
            label,
            Workload(people, select_all(people), ["--field-ids", "auto"], lambda recipe: recipe.field_ids()),
            extra_check=check_field_ids,
        )
