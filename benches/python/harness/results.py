"""The results of benchmark cases, and their formats: a summary line, JSON and Markdown."""

import json
import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import distributions
from pathlib import Path

MAX_RATIO_TO_COPY = 1.3
"""A case that takes at most this multiple of the time of a file copy meets any target."""
MAX_SCALING_RATIO = 12.0
"""An input ten times as large may take at most this many times as long."""
PEER_DISTRIBUTIONS = ("polars", "duckdb", "pyarrow", "datafusion", "pyspark")


def format_duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 0.9995e-3 else f"{seconds * 1e6:.3g} µs"


def format_ratio(ratio: float | None) -> str:
    if ratio is None:
        return ""
    return f"{ratio:.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def format_mib(mib: float | None) -> str:
    return "" if mib is None else f"{mib:.0f} MiB"


@dataclass
class ComparisonResult:
    """The median seconds of each implementation of one case, by name."""

    label: str
    interfaces: dict[str, float]
    peers: dict[str, float]
    baselines: dict[str, float]
    target_speedup: float
    peak_mib: float | None = None
    errors: list[str] = field(default_factory=list)
    """The errors of nestwright, which fail the case."""
    notes: list[str] = field(default_factory=list)
    """The errors of peers and baselines."""

    @property
    def ratio(self) -> float | None:
        """The speedup of nestwright's slowest interface over the fastest peer."""
        return min(self.peers.values()) / max(self.interfaces.values()) if self.interfaces and self.peers else None

    @property
    def passed(self) -> bool:
        if self.errors or self.ratio is None:
            return not self.errors
        is_close_to_copy = max(self.interfaces.values()) <= MAX_RATIO_TO_COPY * self.baselines.get("copy", 0)
        return self.ratio >= self.target_speedup or is_close_to_copy

    @property
    def seconds_by_name(self) -> dict[str, float]:
        return self.interfaces | self.peers | self.baselines

    def format_summary(self) -> str:
        durations = ", ".join(f"{name} {format_duration(seconds)}" for name, seconds in self.seconds_by_name.items())
        target = f"(target {format_ratio(self.target_speedup)})"
        outcome = [format_ratio(self.ratio), target, format_mib(self.peak_mib), format_notes(self)]
        return f"{self.label}: {durations} => {' '.join(filter(None, outcome))}"


@dataclass
class ScalingResult:
    """The median seconds of one case for two inputs, of which the second is ten times as large."""

    label: str
    small_seconds: float | None
    large_seconds: float | None
    peak_mib: float | None = None
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ratio(self) -> float | None:
        return self.large_seconds / self.small_seconds if self.small_seconds and self.large_seconds else None

    @property
    def passed(self) -> bool:
        return not self.errors and self.ratio is not None and self.ratio <= MAX_SCALING_RATIO

    def format_summary(self) -> str:
        durations = f"{format_duration(self.small_seconds)}, then {format_duration(self.large_seconds)}"
        outcome = [format_ratio(self.ratio), format_mib(self.peak_mib), format_notes(self)]
        return f"{self.label}: {durations} => {' '.join(filter(None, outcome))}"


Result = ComparisonResult | ScalingResult


def format_notes(result: Result) -> str:
    """Returns the reasons why `result` did not pass, followed by its notes."""
    reasons = [f"FAILED {error}" for error in result.errors]
    if not reasons and not result.passed:
        reasons.append("missed its target")
    return "; ".join(reasons + result.notes)


def sort_comparisons(results: Iterable[Result]) -> list[ComparisonResult]:
    """Returns the comparisons among `results`, in ascending order of speedup."""
    comparisons = [result for result in results if isinstance(result, ComparisonResult)]
    return sorted(comparisons, key=lambda result: result.ratio or 0)


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Returns a Markdown table. All columns except the first and the last are right-aligned."""
    lines = [header, ["---", *["--:"] * (len(header) - 2), "---"], *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def format_comparison_table(results: Sequence[ComparisonResult]) -> str:
    names = [name for result in results for name in result.interfaces]
    names += [name for result in results for name in result.peers]
    names += [name for result in results for name in result.baselines]
    names = list(dict.fromkeys(names))
    rows = [
        [
            result.label,
            format_ratio(result.ratio),
            format_ratio(result.target_speedup),
            *(format_duration(result.seconds_by_name.get(name)) for name in names),
            format_mib(result.peak_mib),
            format_notes(result),
        ]
        for result in results
    ]
    return format_table(["Case", "Speedup", "Target", *names, "Peak memory", "Notes"], rows)


def format_scaling_table(results: Sequence[ScalingResult]) -> str:
    rows = [
        [
            result.label,
            format_ratio(result.ratio),
            format_duration(result.small_seconds),
            format_duration(result.large_seconds),
            format_mib(result.peak_mib),
            format_notes(result),
        ]
        for result in results
    ]
    return format_table(["Case", "Time ratio", "Small input", "10x input", "Peak memory", "Notes"], rows)


def format_markdown(results: Sequence[Result]) -> str:
    tables = []
    if comparisons := sort_comparisons(results):
        tables.append(format_comparison_table(comparisons))
    if scaling_results := [result for result in results if isinstance(result, ScalingResult)]:
        tables.append(format_scaling_table(scaling_results))
    return "\n".join(tables)


def save_results(stem: Path, results: Sequence[Result], settings: dict[str, object]) -> None:
    """Writes `results` to the path `stem` with the extensions `.json` and `.md`."""
    report = {
        "machine": {"system": platform.system(), "processor": platform.machine(), "cores": os.cpu_count()},
        "versions": {
            package.name: package.version for package in distributions() if package.name in PEER_DISTRIBUTIONS
        },
        "settings": settings,
        "results": [asdict(result) | {"ratio": result.ratio, "passed": result.passed} for result in results],
    }
    stem.with_suffix(".json").write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    stem.with_suffix(".md").write_text(format_markdown(results), encoding="utf-8")
