"""Compares nestwright with Polars, DuckDB, pyarrow, DataFusion and a file copy, and checks its output.

    benches/run                          run every suite
    benches/run headline width           run these suites
    benches/run width --only flatten     run the cases whose label contains this text
    benches/run --scale 0.1 --runs 1     run quickly, on small inputs

Each suite writes a table (.md), its measurements (.json) and a chart (.svg) to target/bench/results.
The exit status is 1 if an output is incorrect or a case misses its target.
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from harness.bench import Bench
from harness.chart import draw_chart
from harness.results import save_results, sort_comparisons

SUITE_NAMES = sorted(path.stem for path in Path(__file__).parent.parent.glob("*.py"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benches/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITE_NAMES))
    parser.add_argument("--only", default="", metavar="TEXT", help="run the cases whose label contains TEXT")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the input sizes; the targets assume 1")
    parser.add_argument("--runs", type=int, default=3, help="the minimum number of runs for a median (default: 3)")
    parser.add_argument("--binary", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY", help="the cache of generated inputs")
    parser.add_argument("--results", type=Path, required=True, metavar="DIRECTORY", help="the output directory")
    arguments = parser.parse_args()
    if unknown_names := set(arguments.suites) - set(SUITE_NAMES):
        parser.error(f"unknown suite {', '.join(sorted(unknown_names))}; the suites are {', '.join(SUITE_NAMES)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    arguments.data.mkdir(parents=True, exist_ok=True)
    arguments.results.mkdir(parents=True, exist_ok=True)
    outcomes: list[bool] = []
    for name in arguments.suites or SUITE_NAMES:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory(dir=arguments.data) as scratch_directory:
            bench = Bench(
                binary=arguments.binary.resolve(),
                data_directory=arguments.data.resolve(),
                scratch_directory=Path(scratch_directory).resolve(),
                scale=arguments.scale,
                min_run_count=arguments.runs,
                label_filter=arguments.only,
            )
            importlib.import_module(name).run_suite(bench)
        if bench.results:
            save_results(arguments.results / name, bench.results, {"scale": arguments.scale, "runs": arguments.runs})
            draw_chart(arguments.results / f"{name}.svg", name, sort_comparisons(bench.results))
        outcomes += [result.passed for result in bench.results]
    print(f"{sum(outcomes)} of {len(outcomes)} cases passed. Tables and charts are in {arguments.results}")
    return 0 if outcomes and all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
