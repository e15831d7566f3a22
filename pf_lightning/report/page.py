"""The self-contained HTML page."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from pf_lightning.core.labels import printable
from pf_lightning.experiments.figures import line_style
from pf_lightning.experiments.scores import percent
from pf_lightning.report.comparison import Comparison
from pf_lightning.report.mistakes import confusions, data_uri, timeline
from pf_lightning.report.table import Best, Table, people_heading

MOST_THUMBNAILS = 600
MOST_CHARTS = 60
_CHART_POINTS = 60
_CHART_WIDTH = 200


def render_page(
    comparisons: Sequence[Comparison],
    tables: Sequence[Table],
    figures: Sequence[Mapping[str, bytes]],
    person: str | None,
    method: str | None,
    photos: bool,
) -> str:
    environment = Environment(
        loader=PackageLoader("pf_lightning.report", "templates"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) in (str, Best) else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    most = max(1, MOST_THUMBNAILS // len(comparisons))
    diaries = [
        (comparison, table, figure, timeline(comparison, person, method, most, photos))
        for comparison, table, figure in zip(comparisons, tables, figures, strict=True)
    ]
    return environment.get_template("report.html").render(
        diaries=diaries,
        photos=photos,
        is_best=lambda cell: isinstance(cell, Best),
        data_uri=data_uri,
        most_charts=MOST_CHARTS,
        confusions=confusions,
        line_style=line_style,
        people_heading=people_heading,
        percent=percent,
        points=_points,
    )


def _points(accuracy: pd.Series[float], longest: int) -> str:
    """A person's curve as an SVG polyline in a box 200 wide and 100 high."""
    values = accuracy.dropna()
    places = np.linspace(0, len(values) - 1, min(max(len(values), 2), _CHART_POINTS)).round().astype(int)
    return " ".join(
        f"{_CHART_WIDTH * (step - 1) / max(longest - 1, 1):.1f},{100 * (1 - value):.1f}"
        for step, value in values.iloc[places].items()
    )
