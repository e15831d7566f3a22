"""Accuracy curves and reliability diagrams, drawn without pyplot so that no window opens and nothing is kept."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pf_lightning.core.labels import printable
from pf_lightning.experiments.confidence import calibration_error, reliability
from pf_lightning.experiments.intervals import estimate
from pf_lightning.experiments.results import Run
from pf_lightning.experiments.scores import curves, has_several_foods, headline, mean_of
from pf_lightning.files.atomic import write_file
from pf_lightning.files.terminal import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#8c564b", "#7f8c1f")
_DASHES = ((), (5, 2), (1, 1.5), (6, 2, 1, 2))
_MARKERS = "os^Dv"
_MARKS = 4
_MOST_BANDS = 12
_LONGEST_LABEL = 44
_LEGEND_LINE_INCHES = 0.21
_LEGEND: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False, "fontsize": 9}
# Publishers refuse the Type 3 fonts that a PDF would have by default.
_STYLE: dict[Any, Any] = {"text.parse_math": False, "text.usetex": False, "font.size": 10, "pdf.fonttype": 42}


@dataclass(frozen=True)
class Series:
    """One method's rows of `predictions.csv`, under each seed."""

    label: str
    candidates: str
    seeds: Sequence[pd.DataFrame]

    @property
    def answered(self) -> pd.DataFrame:
        """The scored rows that have a probability."""
        return pd.concat(self.seeds).dropna(subset=["f1", "probability"])


@dataclass(frozen=True)
class Panel:
    """Methods that were scored on the same people."""

    title: str
    series: Sequence[Series]


def line_style(index: int) -> tuple[str, tuple[float, ...]]:
    """A colour and a dash pattern, which differ from those of the 35 lines before."""
    return _COLOURS[index % len(_COLOURS)], _DASHES[index // len(_COLOURS) % len(_DASHES)]


def save_figures(run: Run) -> None:
    """The run's curves, and a reliability diagram if any of its methods gives probabilities."""
    summary = run.summary
    series = [
        Series(str(name), summary.methods[str(name)].candidates, [rows])
        for name, rows in run.predictions.groupby("method", sort=False)
    ]
    people = counted(run.predictions.dropna(subset="f1")["person"].nunique(), "person", "people")
    people += f" ({len(summary.failed)} more failed)" if summary.failed else ""
    people += " of a synthetic diary" if summary.diary.synthetic else ""
    panels = [Panel(f"{people}. {summary.encoder}, {summary.update}", series)]
    write_file(run.folder / "accuracy.png", draw_panels(panels, draw_accuracy)["png"])
    if panels := calibrated(panels):
        write_file(run.folder / "calibration.png", draw_panels(panels, draw_reliability)["png"])


def calibrated(panels: Sequence[Panel]) -> list[Panel]:
    """With only the series that have probabilities."""
    kept = [replace(panel, series=[one for one in panel.series if len(one.answered)]) for panel in panels]
    return [panel for panel in kept if panel.series]


def draw_panels(
    panels: Sequence[Panel], draw: Callable[[Axes, Panel], None], formats: Sequence[str] = ("png",)
) -> dict[str, bytes]:
    """The panels one above the other, as a file of each format."""
    from matplotlib import rc_context  # Slow to import.
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    heights = [max(4.6, 1.5 + _LEGEND_LINE_INCHES * (len(panel.series) + 2)) for panel in panels]
    pictures = {kind: io.BytesIO() for kind in formats}
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(9.5, sum(heights)), layout=ConstrainedLayoutEngine(h_pad=0.12))
        grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
        for axes, panel in zip(grid.flat, panels, strict=True):
            draw(axes, panel)
            axes.set_title(textwrap.fill(printable(panel.title), 84, max_lines=4), loc="left", fontsize=10)
            axes.grid(axis="y", color="#e6e6e6")
            axes.set_axisbelow(True)
            axes.spines[["top", "right"]].set_visible(False)
        for kind, picture in pictures.items():
            figure.savefig(picture, format=kind, dpi=150, metadata={"CreationDate": None} if kind == "pdf" else None)
    return {kind: picture.getvalue() for kind, picture in pictures.items()}


def draw_reliability(axes: Axes, panel: Panel) -> None:
    lines, labels = [], []
    for index, series in enumerate(panel.series):
        rows, (colour, dashes) = series.answered, line_style(index)
        bins = pd.DataFrame(reliability(rows["probability"], rows["hit"]))
        points = 100 * bins["probability"], 100 * bins["hits"]
        lines += axes.plot(*points, color=colour, dashes=dashes, linewidth=1)
        axes.scatter(*points, 400 * bins["photos"] / len(rows), color=colour, clip_on=False)
        labels.append(f"{100 * calibration_error(rows['probability'], rows['hit']):.1f}  {_shortened(series.label)}")
    axes.plot([0, 100], [0, 100], color="#444444", dashes=_DASHES[1], linewidth=1)
    axes.legend(lines, labels, title="calibration error (points)", alignment="left", **_LEGEND)
    axes.set(xlim=(0, 100), ylim=(0, 101), ylabel="hits (%)")
    axes.set_xlabel("probability of the best food (%; a dot's area is its share of the photos)")


def draw_accuracy(axes: Axes, panel: Panel) -> None:
    entries, longest, banded = [], 2, False
    opacity = min(0.14, 0.7 / len(panel.series))
    for index, series in enumerate(panel.series):
        seeds = [curves(rows) for rows in series.seeds]
        accuracy = mean_of(seeds)
        mean, half = 100 * accuracy.mean(axis=1), 100 * estimate(np.stack(seeds, -1)).margin
        colour, dashes = line_style(index)
        # Staggered markers show a curve that lies under another, as 1-NN does under the sliding window.
        places = (np.arange(_MARKS) + (index + 0.5) / len(panel.series)) * len(mean) / _MARKS
        marks: dict[str, Any] = {
            "marker": _MARKERS[index % len(_MARKERS)],
            "markevery": places.astype(int).tolist(),
            "markersize": 5,
        }
        (line,) = axes.plot(mean, color=colour, dashes=dashes, linewidth=1.5, **marks)
        if len(panel.series) <= _MOST_BANDS and np.isfinite(half).any():
            axes.fill_between(mean.index, mean - half, mean + half, color=colour, alpha=opacity, linewidth=0)
            banded = True
        # Summed as the table sums it, so that a tie rounds the same way.
        entries.append((100 * accuracy.iloc[-1].dropna().mean(), line, series.label))
        longest = max(longest, len(mean))
    for index, (label, ceiling) in enumerate(_ceilings(panel.series).items()):
        (line,) = axes.plot(ceiling, color="#444444", dashes=_DASHES[1 + index % 3], linewidth=1)
        entries.append((ceiling.iloc[-1], line, label))
    entries.sort(key=lambda entry: -entry[0])
    labels = [f"{last:.1f}  {_shortened(label)}" for last, _, label in entries]
    lines = [line for _, line, _ in entries]
    axes.legend(lines, labels, **_LEGEND)
    name = headline(any(has_several_foods(series.seeds[0]) for series in panel.series))
    axes.set(xlim=(1, longest), ylim=(0, 101), ylabel=f"cumulative {name} (%)")
    over = "people and seeds" if any(len(series.seeds) > 1 for series in panel.series) else "people"
    axes.set_xlabel("step t" + (f" (bands: 95% interval of the mean over {over})" if banded else ""))
    axes.locator_params(axis="x", integer=True)


def _ceilings(all_series: Sequence[Series]) -> dict[str, pd.Series[float]]:
    """For each kind of candidates, the best score that they allow. Base sets differ, so the highest is drawn."""
    kinds: dict[str, list[pd.Series[float]]] = {}
    for series in all_series:
        ceiling = mean_of([curves(rows, "ceiling") for rows in series.seeds])
        kinds.setdefault(series.candidates, []).append(100 * ceiling.mean(axis=1))
    ceilings = {}
    for kind, each in sorted(kinds.items(), key=lambda item: item[0] != "seen"):
        table = pd.concat(each, axis=1)
        highest = table.max(axis=1)
        alike = np.allclose(highest, table.min(axis=1), equal_nan=True)
        ceilings[f"ceiling ({kind})" if alike else f"highest ceiling ({kind})"] = highest
    return ceilings


def _shortened(label: str) -> str:
    """Cut in the middle, since names of runs tend to differ at their ends."""
    label, half = printable(label), _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[:half]}…{label[-half:]}"
