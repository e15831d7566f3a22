"""Naming rows by their configs and by the settings that set them apart, and finding them by name."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from pf_lightning.core.errors import InputError
from pf_lightning.files.terminal import listed
from pf_lightning.report.rows import CLASSIFIER, Row

_DIGEST = re.compile(r"^([0-9a-f]{6})[0-9a-f]{18,}$")


def name_rows(rows: Sequence[Row]) -> None:
    """Give each row a `name` and a `method` that no other has together."""
    for row in rows:
        namesakes = [other for other in rows if _config(other) == _config(row)]
        row.name = " ".join([_config(row), *_differences(row, namesakes, of_classifier=False)])
    for row in rows:
        namesakes = [other for other in rows if other.classifier == row.classifier]
        row.method = " ".join([row.classifier, *_differences(row, namesakes, of_classifier=True)])
    uses = Counter(row.label for row in rows)
    unclear = {row.run for row in rows if uses[row.label] > 1}
    for row in rows:
        if row.run in unclear:
            row.name += f" in {row.run.name}"


def rename(rows: Sequence[Row], names: Mapping[str, str]) -> None:
    """A name for a whole `label` becomes that row's method. One for a classifier or a config keeps its settings."""

    def renamed(whole: str, start: str) -> str:
        return names.get(whole, names.get(start, start) + whole.removeprefix(start))

    known = [name for row in rows for name in _names_of(row)]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"`names`: no row is called {unknown[0]!r}. {choices(rows)}")
    for row in rows:
        row.method = names.get(row.label, renamed(row.method, row.classifier))
        row.name = renamed(row.name, _config(row))


def called(rows: Sequence[Row], pattern: str) -> list[Row]:
    """The rows whose method, run or label is `pattern`; failing that, those that its wildcards match."""
    exact = [row for row in rows if pattern in _names_of(row)]
    return exact or [row for row in rows if any(fnmatchcase(name, pattern) for name in _names_of(row))]


def choices(rows: Sequence[Row]) -> str:
    return f"The methods are {listed(row.method for row in rows)}, and the runs are {listed(row.name for row in rows)}"


def short_value(value: Any) -> str:
    if isinstance(value, dict):
        inner = {key: item for key, item in value.items() if key not in ("class_path", "init_args")}
        parts = [f"{key}: {short_value(item)}" for key, item in (inner | value.get("init_args", {})).items()]
        kind = [short_value(value["class_path"])] if "class_path" in value else []
        return " ".join([*kind, ", ".join(parts)]).strip()
    if isinstance(value, float):
        return f"{value:.4g}"
    return _DIGEST.sub(r"\1", re.sub(r"^(pf_lightning\.\w+|__main__)\.", "", str(value)))


def _names_of(row: Row) -> tuple[str, ...]:
    return row.method, row.classifier, row.name, _config(row), row.label


def _config(row: Row) -> str:
    """Without a config, a run is known by its sweep or its folder, and several seeds by their update."""
    run, update = row.run, re.split("[ ,]", row.run.summary.update)[0]
    return run.summary.name or run.sweep or (run.name if len(row.runs) == 1 else update)


def _differences(row: Row, others: Sequence[Row], of_classifier: bool) -> list[str]:
    """A class's own settings count only against rows that have the same class."""
    own, differing = row.settings, []
    for name, value in own.items():
        if name.startswith(CLASSIFIER) == of_classifier:
            parents = [parent for parent in own if name.startswith(f"{parent}.")]
            peers = [one.settings for one in others if all(one.settings.get(key) == own[key] for key in parents)]
            differing += [name] if any(peer.get(name, value) != value for peer in peers) else []
    ends = [name.removeprefix("the ").rpartition(".")[2] for name in differing]
    return [
        short_value(own[name])
        if name == CLASSIFIER
        else f"{end if ends.count(end) == 1 else name.partition('.')[2]}={short_value(own[name])}"
        for name, end in zip(differing, ends, strict=True)
    ]
