"""A benchmark's record, in the terminal."""

from pathlib import Path

from pf_lightning.files.terminal import print_table, say
from pf_lightning.simulation.fidelity import MEASURES
from pf_lightning.simulation.output import RECORD, BenchmarkRecord
from pf_lightning.simulation.plan import SCORED

_SOURCES = {"survey": "the survey's short diaries", "generated": "generated short patterns (no survey)"}


def print_summary(record: BenchmarkRecord, out: Path) -> None:
    for name, diary in record.diaries.items():
        say(
            f"{out / name}: {diary.people} people × {diary.records} records, {diary.mean_foods:.1f} foods "
            f"each, {diary.photos} photos, grown from {_SOURCES[diary.grown_from]}"
        )
    if record.base:
        say(f"{out / 'base'}: {sum(record.base.values())} other photos of {len(record.base)} classes")
    scored = record.diaries[SCORED]
    if scored.fidelity:
        say("\nDistance from the short patterns (lower is closer):")
        rows = [[way, *(f"{scores[name]:.3f}" for name in MEASURES)] for way, scores in scored.fidelity.items()]
        print_table(["", "KL of transitions", "KL of foods", "DTW"], rows)
    if likeness := scored.likeness:
        say(
            "\nCosine between photos of a food: {own:.3f} within a person, {others:.3f} between people "
            "(difference {difference:.3f} ± {margin:.3f})".format(**likeness)
        )
    for note in record.notes:
        say(f"note: {note}")
    say(f"How it was made: {out / RECORD}")
