"""Draws a bar chart of the speedup of each case over the fastest peer."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from harness.results import ComparisonResult, format_ratio

FASTER_COLOR = "#2a7ab0"
SLOWER_COLOR = "#c8452f"
COPY_COLOR = "#555555"


def draw_chart(path: Path, title: str, results: Sequence[ComparisonResult]) -> None:
    """Writes the chart of `results` to `path`.

    The bars start at 1 on a logarithmic axis, so the bar of a slower case points left. A tick marks a file copy.
    """
    bars = [(result, result.ratio) for result in results if result.ratio]
    if not bars:
        return
    figure = Figure(figsize=(8, 1.2 + 0.28 * len(bars)), layout="constrained")
    axes = figure.subplots()
    for row, (result, ratio) in enumerate(bars):
        axes.barh(row, ratio - 1, left=1, height=0.7, color=FASTER_COLOR if ratio >= 1 else SLOWER_COLOR)
        axes.annotate(format_ratio(ratio), (1.01, row), xycoords=("axes fraction", "data"), va="center", fontsize=9)
        if copy_seconds := result.baselines.get("copy"):
            axes.plot(
                min(result.peers.values()) / copy_seconds, row, "|", color=COPY_COLOR, markersize=11, markeredgewidth=2
            )
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(bars)), [result.label for result, _ in bars], fontsize=9)
    axes.set_ylim(-0.6, len(bars) - 0.4)
    has_copy = any("copy" in result.baselines for result, _ in bars)
    axes.set_xlabel("times faster than the fastest peer" + (" ( | is a plain file copy)" if has_copy else ""))
    axes.set_title(title, loc="left")
    axes.spines[["top", "right", "left"]].set_visible(False)
    # These settings keep text as text in the SVG, and make the file reproducible.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "nestwright"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
