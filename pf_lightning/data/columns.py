"""Which of a file's columns are ours."""

import json
import re
from collections.abc import Collection, Mapping, Sequence

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key

COLUMNS = ("person", "step", "eaten_at", "image", "label")
DIARY_COLUMNS = ("image", "label")
_PEOPLE = ("person", "user", "participant", "subject", "patient", "respondent")
_USUAL_NAMES = {
    "person": (*(name + ending for name in _PEOPLE for ending in ("", "id", "name")), "uid", "pid"),
    "eaten_at": ("timestamp", "datetime", "date", "time", "mealtime", "mealdate", "createdat", "loggedat", "takenat"),
    "step": ("order", "sequence", "seq", "timestep", "day"),
}


def column_key(name: str) -> str:
    return re.sub("[ \\-\ufeff\u200b]", "", food_key(name))


def column_names(columns: Mapping[str, str], required: Collection[str]) -> dict[str, str]:
    """What the file calls each of our columns. One mapped to "", or whose name is given to another, is left out."""
    if unknown := [name for name in columns if name not in COLUMNS]:
        raise InputError(
            f"`data.columns`: no column {unknown[0]!r}. Map any of {', '.join(COLUMNS)} to your file's name for it"
        )
    given = {ours: str(name) for ours, name in columns.items()}
    if needed := [ours for ours in required if given.get(ours) == ""]:
        raise InputError(f"`data.columns`: the file must have a column for {needed[0]}")
    taken = {column_key(name) for name in given.values()}
    names = {ours: ours for ours in COLUMNS if ours in required or column_key(ours) not in taken} | given
    names = {ours: name for ours, name in names.items() if name}
    if len({column_key(name) for name in names.values()}) < len(names):
        raise InputError(f"`data.columns`: one column of the file cannot serve as two, as in {names}")
    return names


def overlooked(unused: Sequence[str], settled: Collection[str], columns: Mapping[str, str]) -> str | None:
    """What to do about unused columns that seem to give the person or the order, which would be silently wrong."""
    spelt = {column_key(name): name for name in unused}
    meant = {}
    for alternatives in (("person",), ("eaten_at", "step")):
        found = [(ours, spelt[key]) for ours in alternatives for key in _USUAL_NAMES[ours] if key in spelt]
        if found and not any(ours in settled for ours in alternatives):
            meant[found[0][0]] = found[0][1]
    if not meant:
        return None
    guesses = " and ".join(f"{name!r} may be {ours}" for ours, name in meant.items())
    using, ignoring = (
        json.dumps({**columns, **more}, ensure_ascii=False) for more in (meant, dict.fromkeys(meant, ""))
    )
    return f"column {guesses}. If so, give `data.columns` '{using}'; if there is no such column, '{ignoring}'"
