"""Plots emulated against measured step times."""

from itertools import cycle
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

BAND = 0.1


def plot(points: dict[str, list[tuple[float, float]]], path: Path) -> None:
    """`points` has each framework's (measured, emulated) seconds."""
    # With these and no date, the same points give the same file.
    matplotlib.rcParams.update({"svg.hashsalt": "shardlab", "svg.fonttype": "none", "font.size": 9})
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    times, errors = figure.subplots(1, 2)
    for (framework, pairs), marker in zip(points.items(), cycle("os^DvP")):
        measured, emulated = zip(*pairs, strict=True)
        style = {"marker": marker, "markersize": 4, "linestyle": "", "alpha": 0.75, "markeredgewidth": 0}
        times.plot(measured, emulated, label=framework, **style)
        errors.plot(measured, [ours / theirs - 1 for theirs, ours in pairs], **style)
    seconds = [value for pairs in points.values() for pair in pairs for value in pair]
    ends = [min(seconds) / 1.5, max(seconds) * 1.5]
    times.plot(ends, ends, color="0.4", linewidth=0.8, zorder=0)
    times.set(yscale="log", ylim=ends, ylabel="emulated step, s")
    times.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    errors.axhspan(-BAND, BAND, color="0.92", zorder=0, label=f"within {BAND:.0%}")
    errors.axhline(0, color="0.4", linewidth=0.8, zorder=0)
    errors.set(ylabel="error of the emulated step")
    errors.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for axes in (times, errors):
        axes.set(xscale="log", xlim=ends, xlabel="measured step, s")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    times.legend(loc="upper left", frameon=False, markerscale=1.5)
    errors.legend(loc="upper left", frameon=False)
    figure.savefig(path, metadata={"Date": None})
