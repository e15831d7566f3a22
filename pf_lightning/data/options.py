"""The `data` section of a config."""

import re
from dataclasses import dataclass

from pf_lightning.core.errors import InputError
from pf_lightning.data.feedback import Feedback


@dataclass(frozen=True)
class DataOptions:
    """The diary, how to read it, and what a method may know beforehand.

    Args:
        path: The diary: a CSV, TSV or .xlsx table with `image` and `label`, or a folder with one table a person.
        root: The folder that relative image paths start from, if not the diary's.
        people: Read only these, as in '[ana, p0*]'.
        base: A generic collection, one folder a class, that shares no photo with the diary.
        tuning: Other people's diary, on which the baselines' settings are chosen.
        community: One or more diaries of other people, whose records `Personal` reads. One may be the scored diary.
        vocabulary: A food list in place of the shipped one: a name a line, or a table of `name` and `code`.
        closed_list: Refuse a label that is not in the vocabulary.
        aliases: A table of `name,label`: the diary's label for a base class or vocabulary name.
        columns: The diary's name for each of our columns, as in '{image: file}'.
        day_first: Whether 01/02/2024 is in February; needed only where the diary does not settle it.
        time_format: How eaten_at is written, as for `strptime`; needed only for an unusual spelling.
        food_separator: What stands between the foods of a cell that lists several, as in ';'.
        skip_bad_photos: Leave out photos that are missing or unreadable, and count them.
        max_records: Keep only each person's first meals.
        num_workers: Threads that decode photos; 0 is as many as torch uses. It changes no result.
        all_problems: List every problem of the diary, and not only the first few of each kind.
        demo: Without a `path`, draw a synthetic diary of plates.
        label_delay: Give each label this many photos late.
        label_share: The chance that a label is given at all. Every record is still scored.
        label_noise: The chance that a label names another of the person's foods. Scores are against the true one.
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
    time_format: str | None = None
    closed_list: bool = False
    all_problems: bool = False
    community: list[str] | str | None = None
    label_delay: int = 0
    label_share: float = 1.0
    label_noise: float = 0.0

    @property
    def feedback(self) -> Feedback:
        return Feedback(self.label_delay, self.label_share, self.label_noise)

    def __post_init__(self) -> None:
        _ = self.feedback  # Checks its settings.
        if self.max_records is not None and self.max_records < 1:
            raise InputError(f"`data.max_records` must be at least 1, not {self.max_records}")
        if self.time_format and not all(re.search(f"%[cx{part}]", self.time_format) for part in ("Yy", "mbBj", "dj")):
            raise InputError("`data.time_format` needs a year, a month and a day, as in '%d.%m.%Y %H:%M'")
