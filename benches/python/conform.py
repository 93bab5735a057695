"""`conform` of a large file to a newer schema, which adds one field and widens one column."""

import pyarrow as pa
import pyarrow.parquet as pq

from harness import Bench
from harness.rewrites import compare_rewrite
from harness.workloads import CastToInt64, StringLiteral, Struct, Workload, select_all

LABEL = "conform events: add user.email, widen page.ms"


def build_conform_workload(bench: Bench, row_count: int) -> Workload:
    """Returns a workload that adds `user.email` and widens `page.ms` in `row_count` events."""
    source = bench.get_input_file("events", row_count)
    fields = {field.name: field.type for field in pq.read_schema(source)}
    fields["user"] = pa.struct([*fields["user"], ("email", pa.string())])
    fields["page"] = pa.struct(
        [field.with_type(pa.int64()) if field.name == "ms" else field for field in fields["page"]]
    )
    target = bench.data_directory / "events.evolved.parquet"
    pq.write_table(pa.schema(fields).empty_table(), target)
    columns = select_all(source) | {
        "user": Struct(select_all(source, "user") | {"email": StringLiteral(None)}, validity_path=("user",)),
        "page": Struct(select_all(source, "page") | {"ms": CastToInt64(("page", "ms"))}, validity_path=("page",)),
    }
    return Workload(source, columns, ["--conform", target], lambda recipe: recipe.conform(pq.read_schema(target)))


def run_suite(bench: Bench) -> None:
    if bench.is_selected(LABEL):
        compare_rewrite(bench, LABEL, build_conform_workload(bench, 3_000_000), target_speedup=8)
