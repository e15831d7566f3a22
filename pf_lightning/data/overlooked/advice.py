"""Noticing an unused column that gives the person or the order, without which a result would be silently wrong."""

import json
from collections.abc import Mapping, Sequence

from pf_lightning.data.overlooked.column import WHOLE, Column
from pf_lightning.data.overlooked.order import counts_otherwise, is_readable, order_columns, read_clock
from pf_lightning.data.overlooked.person import person_column
from pf_lightning.data.tables import Row


def overlooked(rows: Sequence[Row], given: Mapping[str, str], person_known: bool) -> str | None:
    """What to do about such columns, unless the user's `given` names settle it."""
    header = rows[0].header
    ours = {key: Column(name, [row.cells[key] for row in rows]) for key, name in header.used.items()}
    ours = {key: column for key, column in ours.items() if any(column.cells) or key == "person"}
    unused = [
        Column(name, [row.others[place] if place < len(row.others) else "" for row in rows])
        for place, name in enumerate(header.unused[: max(len(row.others) for row in rows)])
    ]
    people = ours["person"].cells if "person" in ours else [""] * len(rows)
    meant = order_columns(unused, ours, given, people)
    others = [column for column in unused if column not in meant.values()]
    if others and not (person_known or "person" in ours or "person" in given):
        person = person_column(others, rows, read_clock(ours | meant))
        meant = ({"person": person} if person else {}) | meant
    if not (meant or {"step", "eaten_at"} & {*ours, *given}):
        # A column with no heading may be the index of a table that was sorted since.
        counters = (column for column in others if column.name and counts_otherwise(column, people))
        meant = {"step": counter} if (counter := next(counters, None)) else {}
    return _advice(meant, given) if meant else None


def _advice(meant: Mapping[str, Column], given: Mapping[str, str]) -> str:
    def option(names: Mapping[str, str]) -> str:
        return f"`data.columns` '{json.dumps({**given, **names}, ensure_ascii=False)}'"

    names = {key: column.name for key, column in meant.items()}
    if unnamed := next((key for key, name in names.items() if not name), None):
        return f"a column with no heading may be {unnamed}. If so, give it one; if not, give {option({unnamed: ''})}"
    guesses = " and ".join(f"{name!r} may be {key}" for key, name in names.items())
    using, otherwise = f"give {option(names)}", "if not"
    for key, usable, form in ("eaten_at", is_readable, "dates like 2024-01-31"), ("step", WHOLE.fullmatch, "numbers"):
        if key in meant and not meant[key].holds(usable):
            using, otherwise = f"write whole {form} in it and {using}", "if not, or if the rows are oldest first"
    return f"column {guesses}. If so, {using}; {otherwise}, give {option(dict.fromkeys(names, ''))}"
