"""Build a benchmark of eating patterns from a photo collection."""

from dataclasses import fields
from pathlib import Path
from typing import Literal

from pf_lightning.parsing import command_parser
from pf_lightning.simulation.settings import Settings


def main(arguments: list[str]) -> int:
    parser = command_parser("simulate", __doc__)
    photos_help = "Food-101, VFN or ISIA Food-500 as it unpacks, or one folder a class."
    parser.add_argument("--photos", type=str, required=True, help=photos_help)
    parser.add_argument("--out", type=str, required=True, help="A new folder for the benchmark.")
    survey_help = "Real short diaries: a table of person, label, and step or eaten_at. By default they are generated."
    parser.add_argument("--survey", type=str | None, help=survey_help)
    columns_help = "The survey's column names, as in '{person: user}'."
    parser.add_argument("--data.columns", type=dict[str, str] | None, help=columns_help)
    parser.add_argument("--data.day_first", type=bool | None, help="Whether the survey's 01/02/2024 is in February.")
    download_help = "Download this collection (5 GB) as --photos, unless that folder already holds something."
    parser.add_argument("--download", type=Literal["food101"] | None, help=download_help)
    parser.add_class_arguments(Settings)
    options = parser.parse(arguments)
    settings = Settings(**{field.name: options[field.name] for field in fields(Settings)})

    from pf_lightning.simulation.benchmark import simulate
    from pf_lightning.simulation.food101 import download_food101
    from pf_lightning.simulation.summary import print_summary
    from pf_lightning.simulation.survey import Survey

    photos, out = Path(options.photos).expanduser(), Path(options.out).expanduser()
    if options.download:
        download_food101(photos)
    survey = Survey(Path(options.survey).expanduser(), **vars(options.data)) if options.survey else None
    print_summary(simulate(photos, out, settings, survey), out)
    return 0
