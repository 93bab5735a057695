"""Times operations. Their runs are interleaved, and each result is a median."""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import data
from harness.results import ComparisonResult, Result, ScalingResult

Operation = Callable[[], Any]
"""The code that is timed."""

Check = Callable[[Any], str | None]
"""Takes the return value of an operation. Returns an error message if its output is incorrect."""

# A child inherits the peak RSS of the process that starts it, so this small launcher starts the measured process.
PEAK_RSS_LAUNCHER_SOURCE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""

# A fast operation runs more often than `min_run_count`: until it reaches this total time or this number of runs.
MIN_TOTAL_SECONDS = 0.4
MAX_RUN_COUNT = 51
# A peer that is slower than another peer by this factor cannot be the fastest, and is not run again.
SLOW_PEER_FACTOR = 2.5


@dataclass(frozen=True)
class Command:
    """An operation that runs a process, including its start-up. It returns the standard output."""

    argv: tuple[str, ...]

    def __call__(self) -> bytes:
        result = subprocess.run(self.argv, capture_output=True, check=False)
        if result.returncode:
            raise RuntimeError(f"exit status {result.returncode}: {result.stderr.decode().strip()}")
        return result.stdout

    def measure_peak_mib(self) -> float:
        """Runs the process once, and returns its peak RSS in MiB."""
        output = subprocess.check_output([sys.executable, "-I", "-S", "-c", PEAK_RSS_LAUNCHER_SOURCE, *self.argv])
        return int(output) / 2**20


@dataclass
class Bench:
    """The settings and the results of one run of one suite."""

    binary: Path
    data_directory: Path
    """Contains the generated inputs, which are reused by later runs."""
    scratch_directory: Path
    """An empty directory on the same disk, which is removed after the suite."""
    scale: float
    min_run_count: int
    label_filter: str
    results: list[Result] = field(default_factory=list)

    def is_selected(self, label: str) -> bool:
        """Returns whether `--only` selects the case `label`. Call it before generating the input of the case."""
        return self.label_filter in label

    def scale_count(self, count: int) -> int:
        """Returns `count` multiplied by `--scale`, but at least 1."""
        return max(1, int(count * self.scale))

    def get_input_file(self, shape: str, size: int, writer: str = data.DEFAULT_WRITER) -> Path:
        """Calls `data.get_parquet_file` with `size` scaled."""
        return data.get_parquet_file(self.data_directory, shape, self.scale_count(size), writer)

    def build_command(self, *arguments: object) -> Command:
        """Returns an operation that runs the nestwright binary with `arguments`."""
        return Command((str(self.binary), *map(str, arguments)))

    def clear_scratch_directory(self) -> None:
        shutil.rmtree(self.scratch_directory)
        self.scratch_directory.mkdir()

    def compare_implementations(
        self,
        label: str,
        *,
        interfaces: Mapping[str, Operation],
        peers: Mapping[str, Operation],
        check: Check,
        check_peer: Check | None = None,
        baselines: Mapping[str, Operation] | None = None,
        setup: Callable[[], object] | None = None,
        target_speedup: float = 1.0,
        max_mib: float | None = None,
    ) -> None:
        """Times one case, and records the speedup of nestwright over the fastest of `peers`.

        `interfaces` has an operation for each interface of nestwright. `baselines`, such as a file copy, are reported
        but do not affect the speedup. `setup` runs before every run and is not timed; by default it clears the scratch
        directory. `check` and `check_peer` run after the first run of each operation. A peer that fails is noted and
        excluded. The peak RSS of each interface that is a `Command` must not exceed `max_mib`.
        """
        if not self.is_selected(label):
            return
        setup = setup or self.clear_scratch_directory
        baselines = baselines or {}
        checks = dict.fromkeys(interfaces, check)
        if check_peer:
            checks |= dict.fromkeys(peers, check_peer)
        seconds, errors = self._time_operations({**peers, **baselines, **interfaces}, checks, setup, set(peers))
        result = ComparisonResult(
            label,
            interfaces={name: seconds[name] for name in interfaces if name in seconds},
            peers={name: seconds[name] for name in peers if name in seconds},
            baselines={name: seconds[name] for name in baselines if name in seconds},
            target_speedup=target_speedup,
            errors=[f"{name}: {message}" for name, message in errors.items() if name in interfaces],
            notes=[f"{name}: {message}" for name, message in errors.items() if name not in interfaces],
        )
        for name, operation in interfaces.items():
            if isinstance(operation, Command) and name in seconds:
                setup()
                result.peak_mib = max(result.peak_mib or 0, operation.measure_peak_mib())
        if max_mib and result.peak_mib and result.peak_mib > max_mib:
            result.errors.append(f"peak RSS of {result.peak_mib:.0f} MiB exceeds {max_mib:g} MiB")
        self._record_result(result)

    def measure_scaling(
        self,
        label: str,
        *,
        small: Operation,
        large: Operation,
        check: Check,
        setup: Callable[[], object] | None = None,
    ) -> None:
        """Times `small` and `large`, whose input is ten times as large, and records their ratio.

        `check` applies to `large`. `setup` is as in `compare_implementations`.
        """
        if not self.is_selected(label):
            return
        setup = setup or self.clear_scratch_directory
        seconds, errors = self._time_operations({"small": small, "large": large}, {"large": check}, setup, set())
        messages = [f"{name}: {message}" for name, message in errors.items()]
        result = ScalingResult(label, seconds.get("small"), seconds.get("large"), errors=messages)
        if isinstance(large, Command) and not errors:
            setup()
            result.peak_mib = large.measure_peak_mib()
        self._record_result(result)

    def _time_operations(
        self,
        operations: Mapping[str, Operation],
        checks: Mapping[str, Check],
        setup: Callable[[], object],
        peer_names: set[str],
    ) -> tuple[dict[str, float], dict[str, str]]:
        """Returns, by name, the median seconds of the operations that succeeded and the errors of the others."""
        samples: dict[str, list[float]] = {name: [] for name in operations}
        errors: dict[str, str] = {}

        def needs_another_run(name: str, run_index: int) -> bool:
            if run_index == 0 or sum(samples[name]) < MIN_TOTAL_SECONDS:
                return True
            if name in peer_names:
                best_peer_seconds = min(min(samples[peer]) for peer in peer_names & samples.keys())
                if min(samples[name]) > SLOW_PEER_FACTOR * best_peer_seconds:
                    return False
            return run_index < self.min_run_count

        for run_index in range(max(self.min_run_count, MAX_RUN_COUNT)):
            for name in [name for name in samples if needs_another_run(name, run_index)]:
                setup()
                try:
                    start = time.perf_counter()
                    value = operations[name]()
                    samples[name].append(time.perf_counter() - start)
                    message = checks[name](value) if run_index == 0 and name in checks else None
                    del value
                except Exception as error:  # noqa: BLE001 - each tool has its own exception classes
                    message = f"{type(error).__name__}: {error}"
                if message:
                    errors[name] = " ".join(message.split())[:200]
                    del samples[name]
        return {name: statistics.median(seconds) for name, seconds in samples.items()}, errors

    def _record_result(self, result: Result) -> None:
        self.results.append(result)
        print(result.format_summary(), flush=True)
