"""The code that all benchmark suites use.

A suite is a module in the parent directory of this package. It defines `run_suite(bench: Bench) -> None`, which calls
`bench.compare_implementations` or `bench.measure_scaling` for each of its cases.
`benches/run NAME` runs the suite with that name.

A *peer* is another tool that performs the same operation, such as Polars or DuckDB.
"""

from harness.bench import Bench, Command, Operation

__all__ = ["Bench", "Command", "Operation"]
