"""Which of a file's columns are ours."""

from collections.abc import Collection, Mapping

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key

COLUMNS = ("person", "step", "eaten_at", "time", "image", "label")
DIARY_COLUMNS = ("image", "label")


def column_key(name: str) -> str:
    return food_key(name).replace(" ", "").replace("-", "")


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
    taken.add("time")  # A column of that name may hold anything, so it is read only on request.
    names = {ours: ours for ours in COLUMNS if ours in required or column_key(ours) not in taken} | given
    names = {ours: name for ours, name in names.items() if name}
    if len({column_key(name) for name in names.values()}) < len(names):
        raise InputError(f"`data.columns`: one column of the file cannot serve as two, as in {names}")
    return names
