"""The `data` section of a config."""

from dataclasses import dataclass

from pf_lightning.core.errors import InputError


@dataclass(frozen=True)
class DataOptions:
    """The diary, how to read it, and what a method may know beforehand.

    Args:
        path: The diary: a CSV, TSV or .xlsx table with `image` and `label`, or a folder with one table a person.
        root: The folder that relative image paths start from, if not the diary's.
        people: Read only these, as in '[ana, p0*]'.
        base: A generic collection, one folder a class, that shares no photo with the diary.
        tuning: Other people's diary, on which the baselines' settings are chosen.
        vocabulary: Food names in place of the shipped ones.
        aliases: A table of `name,label`: the diary's label for a base class or vocabulary name.
        columns: The diary's name for each of our columns, as in '{image: file}'.
        day_first: Whether 01/02/2024 is in February; needed only where the diary does not settle it.
        food_separator: What stands between the foods of a cell that lists several, as in ';'.
        skip_bad_photos: Leave out photos that are missing or unreadable, and count them.
        max_records: Keep only each person's first meals.
        num_workers: Threads that decode photos; 0 is as many as torch uses. It changes no result.
        demo: Without a `path`, draw a synthetic diary of plates.
    """

    path: str | None = None
    root: str | None = None
    people: list[str] | str | None = None
    base: str | None = None
    tuning: str | None = None
    vocabulary: str | None = None
    aliases: str | None = None
    columns: dict[str, str] | None = None
    day_first: bool | None = None
    skip_bad_photos: bool = False
    max_records: int | None = None
    num_workers: int = 0
    demo: bool = False
    food_separator: str | None = None

    def __post_init__(self) -> None:
        if self.max_records is not None and self.max_records < 1:
            raise InputError(f"`data.max_records` must be at least 1, not {self.max_records}")
