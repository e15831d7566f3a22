"""The files of a finished run."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from pf_lightning.core.errors import InputError
from pf_lightning.data.feedback import Feedback
from pf_lightning.experiments.scores import MethodFigures, method_figures
from pf_lightning.experiments.tables import DIAGNOSTIC_COLUMNS, PREDICTION_COLUMNS, flaw_in, read_table
from pf_lightning.files.formats import Format
from pf_lightning.files.terminal import counted

MARKER, SUMMARY_FILE = "run.json", "summary.json"
"""The first file that a run writes, and the last."""


@dataclass(frozen=True)
class DiaryFacts:
    """`patterns` has a digest of each person's records."""

    path: str
    patterns: dict[str, str]
    synthetic: bool
    records: int
    repeated_photos: int
    skipped_records: int
    skipped: list[str] = field(default_factory=list)
    foods: int = 0
    unlabelled_records: int = 0

    def unscored(self) -> list[str]:
        """A sentence for each kind of record that is in no figure."""
        kinds = {"a photo that the person had logged": self.repeated_photos, "no label": self.unlabelled_records}
        return [f"{counted(count, 'record')} with {kind}: not scored." for kind, count in kinds.items() if count]


@dataclass(frozen=True)
class CommunityFacts:
    """How many other people, and how many of their records, each scored person could read."""

    people: dict[str, int]
    records: dict[str, int]

    def __str__(self) -> str:
        spans = ((min(counts.values()), max(counts.values())) for counts in (self.people, self.records))
        people, records = (f"{least:,}" + (f" to {most:,}" if most > least else "") for least, most in spans)
        whose = f"{people} other {'person' if people == '1' else 'people'}"
        return f"Each person could read {records} record{'s' * (records != '1')} of {whose}."


@dataclass(frozen=True)
class Summary:
    """`summary.json`.

    Attributes:
        failed: Why each person whose training broke has no results.
        published_weights: The encoder's `name@commit`, unless its weights are local.
        feature_space: A digest of the encoder's feature space. Runs of format 1 have `encoder_fingerprint` instead.
        seconds: For each person.
        name: The user's, or that of the configs.
        settings: All that decided the results, by the names of the options, with digests in place of files.
    """

    methods: dict[str, MethodFigures]
    failed: dict[str, str]
    diary: DiaryFacts
    encoder: str
    update: str
    published_weights: str | None = None
    feature_space: str | None = None
    encoder_fingerprint: str | None = None
    seed: int = 0
    device: str = ""
    precision: str = ""
    threads: int = 0
    seconds: dict[str, float] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    community: CommunityFacts | None = None
    feedback: Feedback = field(default_factory=Feedback)
    name: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    def conditions(self) -> list[str]:
        """A sentence for each way in which the run differs from the paper's protocol."""
        return [str(part) for part in (self.feedback, self.community) if part and str(part)]


# Version 1 scored a repeated photo as a miss and left failed people out. `load_run` scores it again.
SUMMARY = Format("run summary", Summary, [lambda content: None])


@dataclass(frozen=True, eq=False)
class Run:
    """A run folder's `summary.json` and `predictions.csv`."""

    folder: Path
    summary: Summary
    predictions: pd.DataFrame

    @property
    def diagnostics(self) -> pd.DataFrame:
        """A row for each SSL update; none for a frozen encoder."""
        return read_table(self.folder / "diagnostics.csv", DIAGNOSTIC_COLUMNS)


def load_run(folder: str | Path) -> Run:
    """Read a run's results. Its config is not touched, so nothing in the folder is executed."""
    folder = Path(folder)
    if not (folder / SUMMARY_FILE).is_file():
        unfinished = (folder / MARKER).is_file()
        raise InputError(f"{folder}: {'an unfinished run, which fit can resume' if unfinished else 'not a run folder'}")
    summary, table = SUMMARY.load(folder / SUMMARY_FILE), read_table(folder / "predictions.csv", PREDICTION_COLUMNS)
    if problem := _mismatch(table, summary) or flaw_in(table):
        raise InputError(f"{folder / 'predictions.csv'}: damaged ({problem})")
    if not summary.settings:
        with suppress(OSError, ValueError, LookupError, TypeError):  # Older runs have them only in their record.
            record = json.loads((folder / MARKER).read_bytes())
            summary.settings.update(record.get("recipe") or record["identity"])
    for name, stored in summary.methods.items():
        if stored.balanced is None:  # An older run lacks some figures.
            figures = method_figures(table[table["method"] == name], stored.candidates, len(summary.diary.patterns))
            summary.methods[name] = replace(figures, labels_matched=stored.labels_matched, tuned=stored.tuned)
    return Run(folder, summary, table)


def _mismatch(table: pd.DataFrame, summary: Summary) -> str | None:
    if set(table["method"].unique()) != summary.methods.keys():
        return "its methods are not those of summary.json"
    if set(table["person"].unique()) != summary.diary.patterns.keys() - summary.failed.keys():
        return "its people are not those of summary.json"
    return None
