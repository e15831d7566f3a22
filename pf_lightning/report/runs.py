"""Finding runs, and sorting them by the diary that they scored."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.experiments.results import MARKER, SUMMARY_FILE, Run, load_run


@dataclass(frozen=True, eq=False)
class NamedRun(Run):
    """A run under a name that no other run in the report has."""

    name: str

    @property
    def sweep(self) -> str | None:
        """The name of the sweep's folder, if this is one of its fits."""
        fits = self.folder.resolve().parent
        return fits.parent.name if fits.name == "fits" else None

    def shares_encoder(self, other: NamedRun) -> bool | None:
        """None where the two runs do not record their encoders in the same way."""
        for kind in ("feature_space", "encoder_fingerprint"):
            if (mine := getattr(self.summary, kind)) and (theirs := getattr(other.summary, kind)):
                return bool(mine == theirs)
        return None

    def seems_to_share_encoder(self, other: NamedRun) -> bool:
        proven = self.shares_encoder(other)
        return self.summary.encoder == other.summary.encoder if proven is None else proven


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
    finished = [path for path in names if (path / SUMMARY_FILE).is_file()]
    # With nothing finished, loading says what to do about it.
    runs = [_read(path, names[path]) for path in finished or names]
    return runs, [name for path, name in names.items() if path not in finished]


def holds_runs(folder: Path) -> bool:
    return any(_run_folders(folder))


def group_by_diary(runs: Sequence[NamedRun]) -> list[list[NamedRun]]:
    """Runs linked by shared people, no two of which give one person different records. Order is kept."""
    groups: list[list[NamedRun]] = []
    for run in sorted(runs, key=lambda run: -len(run.summary.diary.patterns)):
        joined, patterns = [run], dict(run.summary.diary.patterns)
        for group in list(groups):
            theirs = {person: digest for other in group for person, digest in other.summary.diary.patterns.items()}
            shared = patterns.keys() & theirs.keys()
            if shared and all(patterns[person] == theirs[person] for person in shared):
                groups.remove(group)
                joined += group
                patterns |= theirs
        groups.append(sorted(joined, key=runs.index))
    return sorted(groups, key=lambda group: runs.index(group[0]))


def _run_folders(folder: Path) -> Iterator[Path]:
    for parent, children, _ in os.walk(folder):
        children.sort()
        if _is_run(Path(parent)):
            children.clear()
            yield Path(parent)
        else:
            yield from (link for name in children if (link := Path(parent, name)).is_symlink() and _is_run(link))


def _is_run(folder: Path) -> bool:
    finished = (folder / SUMMARY_FILE).is_file() and (folder / "predictions.csv").is_file()
    return finished or (folder / MARKER).is_file()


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
    return NamedRun(folder, run.summary, run.predictions.sort_values("step", kind="stable"), name)
