"""Build a benchmark of eating patterns from a photo collection."""

from dataclasses import fields
from pathlib import Path
from typing import Literal

from pf_lightning.data.options import DataOptions
from pf_lightning.learning.parser import Parser
from pf_lightning.simulation.settings import Settings


def main(arguments: list[str]) -> int:
    parser = Parser.of("simulate", __doc__)
    photos_help = "Food-101, VFN or ISIA Food-500 as it unpacks, or one folder a class."
    parser.add_argument("--photos", type=str, required=True, help=photos_help)
    parser.add_argument("--out", type=str, required=True, help="A new folder for the benchmark.")
    survey_help = "Real short diaries: a table of person, label, and step or eaten_at. By default they are generated."
    parser.add_argument("--survey", type=str | None, help=survey_help)
    parser.add_data(only=("columns", "day_first", "time_format", "all_problems"))
    download_help = "Download this collection (5 GB) as --photos, unless that folder already holds something."
    parser.add_argument("--download", type=Literal["food101"] | None, help=download_help)
    parser.add_class_arguments(Settings)
    options = parser.parse(arguments)
    settings = Settings(**{field.name: options[field.name] for field in fields(Settings)})

    from pf_lightning.simulation.benchmark import simulate
    from pf_lightning.simulation.food101 import download_food101
    from pf_lightning.simulation.summary import print_summary

    photos, out = Path(options.photos).expanduser(), Path(options.out).expanduser()
    if options.download:
        download_food101(photos)
    survey = DataOptions(options.survey, **options.data.as_dict()) if options.survey else None
    print_summary(simulate(photos, out, settings, survey), out)
    return 0
