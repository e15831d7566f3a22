"""Finding runs, and sorting them by the diary that they scored."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pf_lightning.errors import InputError, first_line
from pf_lightning.experiments.results import load_run


@dataclass(frozen=True, eq=False)
class NamedRun:
    """What a report needs of a run, under a name that no other run in the report has."""

    name: str
    encoder: str
    fingerprint: str | None
    update: str
    candidates: dict[str, str]
    failed: list[str]
    diary: Path
    patterns: dict[str, str]
    synthetic: bool
    records: int
    skipped_records: int
    repeated_photos: int
    predictions: pd.DataFrame

    def shares_encoder(self, other: "NamedRun") -> bool:
        """By fingerprint where both runs have one, else by name."""
        if self.fingerprint and other.fingerprint:
            return self.fingerprint == other.fingerprint
        return self.encoder == other.encoder


def read_runs(folders: Sequence[Path]) -> tuple[list[NamedRun], list[str]]:
    """The finished runs at or below `folders`, each once, and the names of the unfinished ones."""
    found: dict[Path, Path] = {}
    for folder in map(Path, folders):
        if not folder.is_dir():
            raise InputError(f"{folder}: {'not a folder' if folder.exists() else 'no such folder'}")
        if not (below := list(_run_folders(folder))):
            raise InputError(f"{folder}: not a run folder, and there is none inside it")
        found |= {path.resolve(): path for path in below}
    names = dict(zip(found.values(), _shortest_names(list(found)), strict=True))
    finished = [path for path in names if (path / "summary.json").is_file()]
    # With nothing finished, loading says what to do about it.
    runs = [_read(path, names[path]) for path in finished or names]
    return runs, [name for path, name in names.items() if path not in finished]


def group_by_diary(runs: Sequence[NamedRun]) -> list[list[NamedRun]]:
    """Runs linked by shared people, no two of which give one person different records. Order is kept."""
    groups: list[list[NamedRun]] = []
    for run in sorted(runs, key=lambda run: -len(run.patterns)):
        joined, patterns = [run], dict(run.patterns)
        for group in list(groups):
            theirs = {person: digest for other in group for person, digest in other.patterns.items()}
            shared = patterns.keys() & theirs.keys()
            if shared and all(patterns[person] == theirs[person] for person in shared):
                groups.remove(group)
                joined += group
                patterns |= theirs
        groups.append(sorted(joined, key=runs.index))
    return sorted(groups, key=lambda group: runs.index(group[0]))


def _run_folders(folder: Path) -> Iterator[Path]:
    for parent, children, files in os.walk(folder):
        children.sort()
        if "run.json" in files or {"summary.json", "predictions.csv"} <= set(files):
            children.clear()
            yield Path(parent)
        else:
            yield from (link for name in children if (link := Path(parent, name)).is_symlink() and _is_run(link))


def _is_run(folder: Path) -> bool:
    return (folder / "run.json").is_file() or (folder / "predictions.csv").is_file()


def _shortest_names(paths: Sequence[Path]) -> list[str]:
    """Each folder's name, with as many of its parents as it takes to tell it from the others."""
    names: dict[Path, str] = {}
    for depth in range(1, max((len(path.parts) for path in paths), default=0) + 1):
        endings = {path: Path(*path.parts[-depth:]).as_posix() for path in paths}
        uses = Counter(endings.values())
        names = {path: ending for path, ending in endings.items() if uses[ending] == 1} | names
    return [names[path] for path in paths]


def _read(folder: Path, name: str) -> NamedRun:
    run = load_run(folder)
    summary, table = run.summary, run.predictions
    try:
        diary = summary["diary"]
        named = NamedRun(
            name=name,
            encoder=str(summary["encoder"]),
            fingerprint=summary.get("encoder_fingerprint"),
            update=str(summary["update"]),
            candidates={method: str(about["candidates"]) for method, about in summary["methods"].items()},
            failed=[str(person) for person in summary["failed"]],
            diary=Path(diary["path"]),
            patterns={person: str(digest) for person, digest in diary["patterns"].items()},
            synthetic=bool(diary["synthetic"]),
            records=int(diary["records"]),
            skipped_records=int(diary["skipped_records"]),
            repeated_photos=int(diary["repeated_photos"]),
            predictions=table.sort_values("step", kind="stable"),
        )
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{folder / 'summary.json'}: damaged ({first_line(error)})") from error
    if problem := _mismatch(named):
        raise InputError(f"{folder / 'predictions.csv'}: damaged ({problem})")
    return named


def _mismatch(run: NamedRun) -> str | None:
    """A file that lost or gained rows would still give a plausible accuracy."""
    table = run.predictions
    if set(table["method"].unique()) != run.candidates.keys():
        return "its methods are not those of summary.json"
    if set(table["person"].unique()) != run.patterns.keys() - set(run.failed):
        return "its people are not those of summary.json"
    streams = table.groupby(["method", "person"])
    if (streams.cumcount() + 1 != table["step"]).any():
        return "a step is missing or repeated"
    if (streams.size().unstack(fill_value=0).nunique() > 1).any():
        return "the methods have different numbers of records"
    if not table["hit"].isin((0, 1)).all():
        return "a hit is neither 0 nor 1"
    return None
